import { documentJson } from '../../engine/runtime/reject-format.js';
import { pluralize, truncate } from '../../plugin/helpers/text.js';
import { labelOf } from '../../plugin/state/label.js';
import type { RejectSummary } from '../../plugin/state/store.js';
import type { Call } from '../call.js';
import { addAction, type Register } from '../command.js';
import { wholeNumber } from '../flags/values.js';
import { JOB_HELP } from '../job-argument.js';
import { report } from '../output/format.js';
import { loadChosenStreams, type JobState, withJobState } from '../with-state.js';

interface Flags {
  all?: boolean;
  limit: number;
}

interface Shown extends Pick<RejectSummary, 'status' | 'field' | 'reason' | 'run'> {
  stream: string;
  key: unknown;
  time: string;
  document: unknown;
  bson: string | null;
}

/** `total` also counts those past the limit. */
async function readRejects(call: Call<Flags>, state: JobState): Promise<{ total: number; rejects: Shown[] }> {
  const { all = false, limit } = call.flags;
  const rejects: Shown[] = [];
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

function formatReject({ stream, key, status, field, reason, run, time, document }: Shown): string {
  const standing = status === 'new' ? 'new, and counts against the error limit' : status;
  return report(`${stream} ${brief(key)}`, [
    ['status', `${standing}; from run ${run ?? '?'} at ${time}`],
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

  addAction<Flags>(command, 'streams', (call) =>
    withJobState(call, async (state) => {
      const { job } = state;
      const { total, rejects } = await readRejects(call, state);
      const rest = total > rejects.length ? `, of which ${rejects.length} are shown; see --limit` : '';
      call.terminal.result({ job, total, rejects }, () =>
        [`${job}: ${pluralize(total, 'reject')}${rest}`, ...rejects.map(formatReject)].join('\n\n'),
      );
    }),
  );
};
