// `sync rejects list`, `retry` and `dismiss`.
import { retryRejects } from '../../engine/commands/run.js';
import { documentJson } from '../../state/store/reject-format.js';
import { SyncError } from '../../plugin/errors.js';
import { isObject } from '../../plugin/helpers/json.js';
import { pluralize, truncate } from '../../plugin/helpers/text.js';
import { labelOf } from '../../plugin/state/label.js';
import type { RejectSummary, StreamKey } from '../../plugin/state/store.js';
import type { Call } from '../call.js';
import { addAction, addEditAction, addViewAction, ignoredYesFlag, type Register } from '../command.js';
import { wholeNumber } from '../flags/values.js';
import { JOB_HELP } from '../job-argument.js';
import { report } from '../output/format.js';
import { loadChosenStreams, requireState, type StateView } from '../with-state.js';
import { runFile } from './run.js';

interface Flags {
  all?: boolean;
  limit: number;
}

interface ListedReject extends Pick<RejectSummary, 'status' | 'field' | 'reason' | 'run'> {
  stream: string;
  key: unknown;
  time: string;
  document: unknown;
  bson: string | null;
}

/** `total` also counts those past the limit. */
async function readRejects(
  call: Call<Flags>,
  state: StateView,
): Promise<{ total: number; rejects: ListedReject[] }> {
  const { all = false, limit } = call.flags;
  const rejects: ListedReject[] = [];
  let total = 0;
  for (const { key: stream } of await loadChosenStreams(call, state)) {
    const stored = (await state.store.rejects(stream)).filter(({ status }) => all || status !== 'dismissed');
    total += stored.length;
    for (const { key, status, field, reason, run, time } of stored.slice(0, limit - rejects.length)) {
      const bson = await state.store.rejectedDocument(stream, key);
      rejects.push({
        stream: labelOf(stream),
        key: documentJson(key),
        status,
        field,
        reason,
        run,
        time: new Date(time).toISOString(),
        ...(bson ? { document: documentJson(bson), bson } : { document: null, bson: null }),
      });
    }
  }
  return { total, rejects };
}

const brief = (value: unknown): string => truncate(JSON.stringify(value), 200);

function formatReject({ stream, key, status, field, reason, run, time, document }: ListedReject): string {
  const statusText = status === 'new' ? 'new, and counts against the error limit' : status;
  return report(`${stream} ${brief(key)}`, [
    ['status', `${statusText}; from ${run === null ? 'a run' : `run ${run}`} at ${time}`],
    ['field', field],
    ['reason', reason],
    ['document', document !== null && brief(document)],
  ]);
}

export const list: Register = (parent) => {
  const command = parent
    .command('list')
    .description('show the unresolved rejects, oldest first')
    .argument('<job>', JOB_HELP.orName)
    .option('--all', 'the dismissed ones too')
    .option('--limit <n>', 'how many', wholeNumber, 100);

  addViewAction<Flags>(command, async (call, state) => {
    const { total, rejects } = await readRejects(call, state);
    const rest = total > rejects.length ? `, of which ${rejects.length} are shown; see --limit` : '';
    const parts = [`${state.job}: ${pluralize(total, 'reject')}${rest}`, ...rejects.map(formatReject)];
    call.terminal.result({ job: state.job, total, rejects }, parts.join('\n\n'));
  });
};

export const retry: Register = (parent) => {
  const command = parent
    .command('retry')
    .description('send the rejected documents again, as the source has them now')
    .argument('<job>', JOB_HELP.file)
    .option('--wait', 'if the job is running, queue behind it');
  addAction<{ wait?: boolean }>(command, 'streams', (call) =>
    runFile(call, call.args[0]!, { wait: call.flags.wait }, retryRejects),
  );
};

/** The ways to type a key: as `rejects list` prints it, its only value as JSON, and that value without quotes. */
function listSpellings(key: unknown): string[] {
  if (typeof key === 'string') return [JSON.stringify(key), key];
  const values = isObject(key) ? Object.values(key) : [];
  return [JSON.stringify(key), ...(values.length === 1 ? listSpellings(values[0]) : [])];
}

/** Finds the rejects whose keys were given, or all if none was. Refuses a key that no reject has. */
async function chooseRejects(call: Call, state: StateView): Promise<{ stream: StreamKey; keys: string[] }[]> {
  const given = call.args.slice(1);
  const unknown = new Set(given);
  const isGiven = (key: string): boolean => {
    const matches = listSpellings(documentJson(key)).filter((text) => given.includes(text));
    for (const text of matches) unknown.delete(text);
    return matches.length > 0;
  };
  const chosen = [];
  for (const { key: stream } of await loadChosenStreams(call, state)) {
    const keys = (await state.store.rejects(stream)).map(({ key }) => key);
    chosen.push({ stream, keys: given.length === 0 ? keys : keys.filter(isGiven) });
  }
  const [first] = unknown;
  if (first === undefined) return chosen;
  throw SyncError.refused(
    `No reject has the key ${first}.`,
    'See `sync rejects list`. Nothing was dismissed.',
  );
}

export const dismiss: Register = (parent) => {
  const command = parent
    .command('dismiss')
    .description('give up on rejects, so that they no longer block a run')
    .argument('<job>', JOB_HELP.orName)
    .argument('[key...]', 'their keys, such as _id values (default: all)')
    .addOption(ignoredYesFlag());

  addEditAction(command, async (call, state) => {
    await requireState(state);
    const dismissed = await state.edit(async (stateManager, locked) => {
      let count = 0;
      for (const { stream, keys } of await chooseRejects(call, locked))
        count += await stateManager.dismissRejects(stream, keys);
      return count;
    });
    const text = `${state.job}: dismissed ${pluralize(dismissed, 'reject')}. \`sync rejects list --all\` shows them for 30 days.`;
    call.terminal.success(state.job, { dismissed }, text);
  });
};
