import { isDeepStrictEqual } from 'node:util';
import { Option } from 'commander';
import { pauseFor } from '../../engine/retry.js';
import { SyncError } from '../../plugin/errors.js';
import type { LockHolder } from '../../plugin/store.js';
import { durationText } from '../../plugin/text.js';
import { pauseOf, requestCancel } from '../../state/controls.js';
import { type Call, define, type Register, timeSpan } from '../command.js';
import { facts } from '../format.js';
import { type JobState, withJobState } from '../with-state.js';

interface Flags {
  timeout: number;
}

const POLL = 100;

async function stopRun(
  { flags, stop }: Call<Flags>,
  { job, store }: JobState,
  holder: LockHolder,
): Promise<void> {
  await requestCancel(store, job, holder);
  const deadline = performance.now() + flags.timeout;
  while (isDeepStrictEqual(await store.holder(job), holder)) {
    if (performance.now() > deadline) {
      throw new SyncError('permanent', `Job ${job} has not stopped within ${durationText(flags.timeout)}.`, {
        fix: `The request stands. Killing process ${holder.pid} on ${holder.host} is safe too.`,
      });
    }
    await pauseFor(POLL, stop);
  }
}

export const cancel: Register = (parent) => {
  const command = parent
    .command('cancel')
    .description("stop a job's run at its next checkpoint, and wait for that")
    .argument('<job>', "a job's file or name")
    .addOption(
      new Option('--timeout <duration>', 'how long to wait').argParser(timeSpan).default(60_000, '1m'),
    );

  define<Flags>(
    command,
    (call) => {
      return withJobState(call, async (state) => {
        const { job, store } = state;
        const holder = await store.holder(job);
        if (holder) await stopRun(call, state, holder);
        const isPaused = (await pauseOf(store, job)) !== null;
        call.terminal.result(
          { job, status: 'succeeded', wasRunning: holder !== undefined, state: store.location },
          () =>
            [
              `${job}: ${holder ? 'stopped; its next run continues from the checkpoints' : 'was not running'}`,
              facts([
                ['schedule', !isPaused && 'not paused; `sync pause` holds back the next tick'],
                ['state', store.location],
              ]),
            ].join('\n'),
        );
        return undefined;
      });
    },
    'job',
  );
};
