import { jobStatus } from '../../engine/commands/status.js';
import { loadPause, pauseText, setPause } from '../../state/store/job-values.js';
import type { Call } from '../call.js';
import { addAction, addStateAction, type Register } from '../command.js';
import { timeSpan } from '../flags/values.js';
import { isJobFile, JOB_HELP } from '../job-argument.js';
import { formatHolder, report } from '../output/format.js';
import { type JobState, withJobState } from '../with-state.js';

interface Flags {
  for?: number;
  reason?: string;
}

async function pauseJob({ flags, terminal }: Call<Flags>, { job, store }: JobState): Promise<void> {
  const now = Date.now();
  const paused = {
    since: new Date(now).toISOString(),
    until: flags.for === undefined ? null : new Date(now + flags.for).toISOString(),
    reason: flags.reason?.slice(0, 500) ?? null,
  };
  await setPause(store, job, paused);
  // Read this after saving the pause. A run that starts too late to be seen here will see the pause.
  const { running } = await jobStatus(store, job);
  const text = report(`${job}: paused ${pauseText(paused)}`, [
    ['still running', running && `${formatHolder(running)}; \`sync cancel\` stops it`],
    ['state', store.location],
  ]);
  terminal.success(job, { paused, running, state: store.location }, text);
}

export const pause: Register = (parent) => {
  const command = parent
    .command('pause')
    .description("hold back a job's scheduled runs; `sync run` still works")
    .argument('<job>', JOB_HELP.orName)
    .option('--for <duration>', 'end the pause by itself, as in 2h', timeSpan)
    .option('--reason <text>', 'shown wherever the pause is');

  addAction<Flags>(command, 'job', (call) =>
    withJobState(call, (state) => pauseJob(call, state), { create: isJobFile(call.args[0]!) }),
  );
};

export const resume: Register = (parent) => {
  const command = parent
    .command('resume')
    .description('end a pause; the ticks that were missed become one run')
    .argument('<job>', JOB_HELP.orName);

  addStateAction(command, 'job', async ({ terminal }, { job, store }) => {
    const wasPaused = (await loadPause(store, job)) !== null;
    await setPause(store, job, null);
    const text = report(`${job}: ${wasPaused ? 'resumed' : 'was not paused'}`, [['state', store.location]]);
    terminal.success(job, { wasPaused, state: store.location }, text);
  });
};
