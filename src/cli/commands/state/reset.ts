import { createInterface } from 'node:readline/promises';
import { SyncError } from '../../../plugin/errors.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { labelOf } from '../../../plugin/state/label.js';
import { setWatermark } from '../../../state/rules/commit.js';
import type { Call } from '../../call.js';
import { addAction, type Register } from '../../command.js';
import { JOB_HELP } from '../../job-argument.js';
import { loadChosenStreams, withJobState, withLock } from '../../with-state.js';
import { applyEdits, printEdits } from './edit.js';

async function confirm({ flags }: Call<{ yes?: boolean }>, question: string): Promise<void> {
  if (flags.yes) return;
  if (!process.stdin.isTTY)
    throw SyncError.refused('A reset needs confirming, and there is no terminal to ask on.', 'Add --yes.');
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const ended = new Promise<string>((resolve) =>
    prompt.once('close', () => {
      resolve('');
    }),
  );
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

  addAction<{ yes?: boolean }>(command, 'streams', (call) =>
    withJobState(call, async (state) => {
      const names = (await loadChosenStreams(call, state)).map(({ key }) => labelOf(key));
      if (names.length === 0) {
        printEdits(call, state, [], []);
        return;
      }
      // Asked before the lock is taken, so that an unanswered question holds up no run.
      await confirm(
        call,
        `Forget the watermark of ${formatList(names)}? The next run of ${state.job} will read everything again.`,
      );
      await withLock(state, async (stateManager) => {
        const edits = (await loadChosenStreams(call, state)).map((before) => ({
          before,
          after: setWatermark(before.state, null),
        }));
        return applyEdits(call, state, stateManager, 'reset', edits);
      });
    }),
  );
};
