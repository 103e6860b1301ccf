import { cursorsInSource, type KnownCursor } from '../../../engine/commands/cursors.js';
import { isToken, type Watermark } from '../../../plugin/changes.js';
import { cursorType } from '../../../plugin/cursor.js';
import { SyncError } from '../../../plugin/errors.js';
import { isChosen, labelOf, unknownName } from '../../../plugin/state/label.js';
import type { StreamKey } from '../../../plugin/state/store.js';
import { parseCursor, parseToken, showCursor } from '../../../state/cursor/cursor-text.js';
import { timeScale } from '../../../state/cursor/time-scale.js';
import type { Edit } from '../../../state/manager/state-manager.js';
import { setWatermark } from '../../../state/rules/commit.js';
import { loadStream, loadStreams } from '../../../state/store/revisions.js';
import type { Call } from '../../call.js';
import { addAction, ignoredYesFlag, type Register } from '../../command.js';
import { isJobFile, JOB_HELP, loadInvocation } from '../../job-argument.js';
import { type JobState, withJobState, withLock } from '../../with-state.js';
import { applyEdits } from './edit.js';

/** From the state where it tells each stream's cursor, and otherwise from the source. */
async function findCursors(call: Call, { job, store }: JobState): Promise<KnownCursor[]> {
  const streams = (await loadStreams(store, job)).filter(({ key }) => isChosen(key, call.flags.stream));
  const [argument = ''] = call.args;
  const known = streams.flatMap(({ key, state: { watermark, identity, plans } }): KnownCursor | [] => {
    // The job may be on its way back to a cursor, which only its file can tell.
    if (isToken(watermark) || (watermark === null && identity?.changeStream))
      return isJobFile(argument) ? [] : { key };
    const type = watermark === null ? plans[0]?.cursorType : cursorType(watermark);
    return type && identity?.cursor ? { key, cursor: { type, spec: identity.cursor } } : [];
  });
  const unknown = unknownName(
    streams.map(({ key }) => key),
    call.flags.stream,
  );
  if (unknown === undefined && known.length > 0 && known.length === streams.length) return known;
  if (isJobFile(argument)) return cursorsInSource(await loadInvocation(call, argument));
  throw SyncError.refused(
    unknown === undefined
      ? `The state of ${job} does not tell its cursor's type.`
      : `Job ${job} has no state for a stream named ${unknown}.`,
    "Give the job's file, so that the source can be asked.",
  );
}

export const set: Register = (parent) => {
  const command = parent
    .command('set')
    .description('set the watermark, and discard unfinished work')
    .argument('<job>', JOB_HELP.orName)
    .argument('<value>', "a time, a number, text or Extended JSON; it takes the cursor's type")
    .addOption(ignoredYesFlag());

  addAction(command, 'streams', async (call) => {
    const marks = (await withJobState(call, (state) => findCursors(call, state))).map(
      ({ key, cursor }): { key: StreamKey; watermark: Watermark } => {
        if (!cursor) return { key, watermark: parseToken(call.args[1]!, Date.now()) };
        const { type, spec } = cursor;
        const watermark = parseCursor(call.args[1]!, type, spec);
        if ((timeScale(type, spec)?.timeOf(watermark) ?? 0) > Date.now()) {
          call.terminal.log(
            'warn',
            `${showCursor(watermark)} is in the future, so the next run will move it back.`,
            { stream: labelOf(key) },
          );
        }
        return { key, watermark };
      },
    );

    const apply = (state: JobState): Promise<void> =>
      withLock(state, async (stateManager) => {
        const edits: Edit[] = [];
        for (const { key, watermark } of marks) {
          const before = await loadStream(state.store, key);
          edits.push({ before, after: setWatermark(before.state, watermark) });
        }
        return applyEdits(call, state, stateManager, 'set', edits);
      });
    return withJobState(call, apply, { create: true });
  });
};
