// `sync state set`, `reset` and `rollback`.
import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import { isDeepStrictEqual } from 'node:util';
import { fetchCursors, type KnownCursor } from '../../../engine/commands/cursors.js';
import { isUrl } from '../../../job/file/location.js';
import { statePath } from '../../../job/state-path.js';
import { isToken, type Watermark } from '../../../plugin/changes.js';
import { cursorType } from '../../../plugin/cursor.js';
import { SyncError } from '../../../plugin/errors.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { isChosen, labelOf, unknownName } from '../../../plugin/state/label.js';
import type { RevisionReason } from '../../../plugin/state/store.js';
import {
  cursorJson,
  cursorText,
  parseCursor,
  parseToken,
  showCursor,
} from '../../../state/cursor/cursor-text.js';
import { timeScale } from '../../../state/cursor/time-scale.js';
import type { Edit } from '../../../state/manager/state-manager.js';
import { setWatermark } from '../../../state/rules/commit.js';
import { stateAt, undoLastChange } from '../../../state/rules/rollback.js';
import { loadStream, loadStreams, parseRevision } from '../../../state/store/revisions.js';
import type { Call } from '../../call.js';
import { addEditAction, ignoredYesFlag, type Register } from '../../command.js';
import type { EditableState, LocalFlag } from '../../state-access.js';
import { wholeNumber } from '../../flags/values.js';
import { isJobFile, JOB_HELP, loadInvocation } from '../../job-argument.js';
import { type Fact, quoteForShell, report } from '../../output/format.js';
import { loadChosenStreams, requireState, type StateView } from '../../with-state.js';

/**
 * Names the job's file where it can, since only that leads another host to the copy of the state. But the given argument
 * may be a URL with a password, or mean another job without its -p.
 */
function formatUndoCommand({ args: [argument = ''], parameters }: Call, { job, store }: StateView): string {
  const isPlainFile = isJobFile(argument) && !isUrl(argument) && Object.keys(parameters).length === 0;
  const elsewhere =
    store.location === statePath(undefined) ? '' : ` --state ${quoteForShell(store.location)}`;
  return `sync state rollback ${quoteForShell(isPlainFile ? argument : job)}${elsewhere}`;
}

/** Takes the lock, commits the edits that `plan` returns in one transaction, and prints what they changed. */
async function applyEdits(
  call: Call<LocalFlag>,
  state: EditableState,
  reason: RevisionReason,
  plan: (locked: StateView) => Promise<Edit[]>,
): Promise<void> {
  const { edits, revisions } = await state.edit(async (stateManager, locked) => {
    const planned = await plan(locked);
    return { edits: planned, revisions: await stateManager.editStreams(reason, planned) };
  });
  printEdits(call, state, edits, revisions);
}

export function printEdits(
  call: Call<LocalFlag>,
  state: StateView,
  edits: Edit[],
  revisions: number[],
): void {
  const { terminal } = call;
  const { job, store } = state;
  const streams = edits.map(({ before, after }, index) => ({
    stream: labelOf(before.key),
    previousWatermark: cursorJson(before.state.watermark),
    watermark: cursorJson(after.watermark),
    unfinished: after.plans.length > 0,
    revision: revisions[index]!,
  }));
  const text = report(streams.length > 0 ? job : `${job}: nothing to change`, [
    ...streams.map(({ stream, previousWatermark, watermark, unfinished }): Fact => [
      stream,
      `${cursorText(previousWatermark)} -> ${cursorText(watermark)}${unfinished ? ', with an unfinished run' : ''}`,
    ]),
    ['state', store.location],
    ['to undo', streams.length > 0 && formatUndoCommand(call, state) + (call.flags.local ? ' --local' : '')],
  ]);
  terminal.success(job, { state: store.location, streams }, text);
}

/** Finds each stream's cursor in the state. If the state does not have them all, it asks the source. */
async function findCursors(call: Call, { job, store }: StateView): Promise<KnownCursor[]> {
  const streams = (await loadStreams(store, job)).filter(({ key }) => isChosen(key, call.flags.stream));
  const [argument = ''] = call.args;
  const known = streams.flatMap(({ key, state: { watermark, identity, plans } }): KnownCursor | [] => {
    // The job may be changing back from a change stream to a cursor, which only its file can tell.
    if (isToken(watermark) || (watermark === null && identity?.changeStream))
      return isJobFile(argument) ? [] : { key };
    const type = watermark === null ? plans[0]?.cursorType : cursorType(watermark);
    return type && identity?.cursor ? { key, cursor: { type, spec: identity.cursor } } : [];
  });
  const keys = streams.map(({ key }) => key);
  const unknown = unknownName(keys, call.flags.stream);
  if (unknown === undefined && known.length > 0 && known.length === streams.length) return known;
  if (isJobFile(argument)) return fetchCursors(await loadInvocation(call, argument));
  throw SyncError.refused(
    unknown === undefined
      ? `The state of ${job} does not tell its cursor's type.`
      : `Job ${job} has no state for a stream named ${unknown}.`,
    "Give the job's file, so that the source can be asked.",
  );
}

function parseWatermark({ args: [, value = ''], terminal }: Call, { key, cursor }: KnownCursor): Watermark {
  if (!cursor) return parseToken(value, Date.now());
  const watermark = parseCursor(value, cursor.type, cursor.spec);
  if ((timeScale(cursor.type, cursor.spec)?.timeOf(watermark) ?? 0) > Date.now()) {
    const warning = `${showCursor(watermark)} is in the future, so the next run will move it back.`;
    terminal.log('warn', warning, { stream: labelOf(key) });
  }
  return watermark;
}

export const set: Register = (parent) => {
  const command = parent
    .command('set')
    .description('set the watermark, and discard unfinished work')
    .argument('<job>', JOB_HELP.orName)
    .argument('<value>', "a time, a number, text or Extended JSON; it takes the cursor's type")
    .addOption(ignoredYesFlag());

  addEditAction(command, async (call, state) => {
    const cursors = await findCursors(call, state);
    const marks = cursors.map((each) => ({ key: each.key, watermark: parseWatermark(call, each) }));
    const plan = async ({ store }: StateView): Promise<Edit[]> => {
      const edits: Edit[] = [];
      for (const { key, watermark } of marks) {
        const before = await loadStream(store, key);
        edits.push({ before, after: setWatermark(before.state, watermark) });
      }
      return edits;
    };
    await applyEdits(call, state, 'set', plan);
  });
};

async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw SyncError.refused('A reset needs confirming, and there is no terminal to ask on.', 'Add --yes.');
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const ended = once(prompt, 'close').then(() => '');
  const answer = await Promise.race([prompt.question(`${question} [y/N] `).catch(() => ''), ended]);
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw SyncError.refused('Nothing was reset.');
}

export const reset: Register = (parent) => {
  const command = parent
    .command('reset')
    .description('forget the watermark and checkpoints, so that the next run loads everything')
    .argument('<job>', JOB_HELP.orName)
    .option('-y, --yes', 'do not ask');

  addEditAction<{ yes?: boolean }>(command, async (call, state) => {
    const names = (await loadChosenStreams(call, state)).map(({ key }) => labelOf(key));
    if (names.length === 0) {
      printEdits(call, state, [], []);
      return;
    }
    const question = `Forget the watermark of ${formatList(names)}? The next run of ${state.job} will read everything again.`;
    // Ask before taking the lock, so that an unanswered question does not block a run.
    if (!call.flags.yes) await confirm(question);
    await applyEdits(call, state, 'reset', async (locked) => {
      const streams = await loadChosenStreams(call, locked);
      return streams.map((before) => ({ before, after: setWatermark(before.state, null) }));
    });
  });
};

async function planRollback(call: Call, state: StateView): Promise<Edit[]> {
  const { job, store } = state;
  const streams = await loadChosenStreams(call, state);
  const histories = await Promise.all(streams.map(({ key }) => store.revisions(key)));
  const number = call.args[1] === undefined ? undefined : Number(call.args[1]);
  if (number !== undefined && !histories.flat().some((each) => each.number === number && parseRevision(each)))
    throw SyncError.refused(`Job ${job} has no intact revision ${number}.`, 'See `sync state history`.');

  const targets =
    number === undefined ? undoLastChange(histories) : histories.map((each) => stateAt(each, number));
  const edits = streams.flatMap((before, index) => {
    const after = targets[index];
    return after && !isDeepStrictEqual(after, before.state) ? { before, after } : [];
  });
  if (number === undefined && edits.length === 0)
    throw SyncError.refused(
      `Job ${job} has no earlier state to return to.`,
      'To start from nothing, use `sync state reset`.',
    );
  return edits;
}

export const rollback: Register = (parent) => {
  const command = parent
    .command('rollback')
    .description('undo the last change, or return to a revision')
    .argument('<job>', JOB_HELP.orName)
    .argument('[revision]', 'from `sync state history`', wholeNumber)
    .addOption(ignoredYesFlag());

  addEditAction(command, async (call, state) => {
    await requireState(state);
    await applyEdits(call, state, 'rollback', (locked) => planRollback(call, locked));
  });
};
