import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../../plugin/errors.js';
import { stateAt, undoLastChange } from '../../../state/rules/rollback.js';
import { parseRevision } from '../../../state/store/revisions.js';
import { addAction, ignoredYesFlag, type Register } from '../../command.js';
import { wholeNumber } from '../../flags/values.js';
import { JOB_HELP } from '../../job-argument.js';
import { loadChosenStreams, requireState, withJobState, withLock } from '../../with-state.js';
import { applyEdits } from './edit.js';

export const rollback: Register = (parent) => {
  const command = parent
    .command('rollback')
    .description('undo the last change, or return to a revision')
    .argument('<job>', JOB_HELP.orName)
    .argument('[revision]', 'from `sync state history`', wholeNumber)
    .addOption(ignoredYesFlag());

  addAction(command, 'streams', (call) =>
    withJobState(call, async (state) => {
      await requireState(state);
      return withLock(state, async (stateManager) => {
        const streams = await loadChosenStreams(call, state);
        const histories = await Promise.all(streams.map(({ key }) => state.store.revisions(key)));
        const number = call.args[1] === undefined ? undefined : Number(call.args[1]);
        if (
          number !== undefined &&
          !histories.flat().some((revision) => revision.number === number && parseRevision(revision))
        ) {
          throw SyncError.refused(
            `Job ${state.job} has no intact revision ${number}.`,
            'See `sync state history`.',
          );
        }

        const targets =
          number === undefined
            ? undoLastChange(histories)
            : histories.map((revisions) => stateAt(revisions, number));
        const edits = streams.flatMap((before, index) => {
          const after = targets[index];
          return after && !isDeepStrictEqual(after, before.state) ? { before, after } : [];
        });
        if (number === undefined && edits.length === 0) {
          throw SyncError.refused(
            `Job ${state.job} has no earlier state to return to.`,
            'To start from nothing, use `sync state reset`.',
          );
        }
        return applyEdits(call, state, stateManager, 'rollback', edits);
      });
    }),
  );
};
