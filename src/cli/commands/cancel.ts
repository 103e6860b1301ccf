import { isDeepStrictEqual } from 'node:util';
import { Option } from 'commander';
import { viewNewestState } from '../../engine/commands/copied-state.js';
import { pauseFor } from '../../engine/runtime/abort.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration, pluralize } from '../../plugin/helpers/text.js';
import type { LockHolder } from '../../plugin/state/store.js';
import { loadPause, requestCancel } from '../../state/store/job-values.js';
import { loadStreams } from '../../state/store/revisions.js';
import { cancelOrphans } from '../../temporal/index.js';
import type { Call } from '../call.js';
import { addStateAction, type Register } from '../command.js';
import { addTemporalFlags, type TemporalFlags, temporalOptions } from '../flags/temporal-flags.js';
import { timeSpan } from '../flags/values.js';
import { JOB_HELP } from '../job-argument.js';
import { report } from '../output/format.js';
import { type JobState, withLock } from '../with-state.js';

interface Flags extends TemporalFlags {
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
      const message = `Job ${job} has not stopped within ${formatDuration(flags.timeout)}.`;
      const fix = `The request stands. Killing process ${holder.pid} on ${holder.host} is safe too.`;
      throw new SyncError('permanent', message, { fix });
    }
    await pauseFor(POLL, stop);
  }
}

/** A request to stop goes through the state file, so it cannot reach another host. */
async function refuseIfRunningElsewhere({ stop }: Call, { job, store, header }: JobState): Promise<void> {
  const newest = header && (await viewNewestState(header, store, stop).catch(() => undefined));
  const holder = await newest?.holder(job);
  if (!holder) return;
  throw new SyncError(
    'permanent',
    `Job ${job} is running with another state file, as process ${holder.pid} on ${holder.host}.`,
    {
      fix: 'Cancel it there, or end that process.',
    },
  );
}

async function cancelJob(call: Call<Flags>, state: JobState): Promise<void> {
  const { job, store } = state;
  const temporal = temporalOptions(call.flags);
  const holder = await store.holder(job);
  if (holder) await stopRun(call, state, holder);
  else await refuseIfRunningElsewhere(call, state);

  const streams = await loadStreams(store, job);
  const stoppedTasks =
    temporal && streams.length > 0 ? await withLock(state, () => cancelOrphans(temporal, streams)) : 0;
  const mayHaveTasks =
    !holder && !temporal && streams.some((each) => each.state.plans.some(({ executionId }) => executionId));
  const isPaused = (await loadPause(store, job)) !== null;
  const outcome =
    holder || stoppedTasks > 0 ? 'stopped; its next run continues from the checkpoints' : 'was not running';
  const text = report(`${job}: ${outcome}`, [
    ['workers', stoppedTasks > 0 && `${pluralize(stoppedTasks, 'task')} of a dead coordinator stopped`],
    ['workers', mayHaveTasks && 'may still have tasks of its unfinished run; --temporal stops those'],
    ['schedule', !isPaused && 'not paused; `sync pause` holds back the next tick'],
    ['state', store.location],
  ]);
  call.terminal.success(job, { wasRunning: holder !== undefined, stoppedTasks, state: store.location }, text);
}

export const cancel: Register = (parent) => {
  const command = parent
    .command('cancel')
    .description("stop a job's run at its next checkpoint, and wait for that")
    .argument('<job>', JOB_HELP.orName)
    .addOption(
      new Option('--timeout <duration>', 'how long to wait').argParser(timeSpan).default(60_000, '1m'),
    );

  addStateAction(addTemporalFlags(command), 'job', cancelJob);
};
