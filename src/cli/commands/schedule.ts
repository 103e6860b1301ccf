import { availableParallelism } from 'node:os';
import { isBundle } from '../../bundle/recognize.js';
import { statusText } from '../../engine/commands/history.js';
import type { Observer } from '../../engine/runtime/context.js';
import { hasRepairs, type RunResult } from '../../engine/runtime/result.js';
import { displayUrl, isUrl } from '../../job/file/location.js';
import type { Job } from '../../job/job.js';
import { loadJob } from '../../job/load.js';
import { chosenStatePath, statePath } from '../../job/state-path.js';
import { SyncError } from '../../plugin/errors.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import type { JobRegistry } from '../../schedule/job-registry.js';
import type { StatusServer } from '../../web/server.js';
import { type Call, EXIT } from '../call.js';
import { addAction, type Register } from '../command.js';
import { addTemporalFlags, type TemporalFlags, temporalOptions } from '../flags/temporal-flags.js';
import { positiveNumber } from '../flags/values.js';
import { duration } from '../output/format.js';
import { formatAudit, formatCounts } from '../output/summary.js';

interface Flags extends TemporalFlags {
  maxJobs: number;
  next?: number;
  listen?: string;
}

async function loadScheduled(call: Call<Flags>, file: string): Promise<Job> {
  if (!isBundle(file)) return loadJob(file, call.parameters);
  const { loadBundledInvocation } = await import('../bundled-job.js');
  const use = call.flags.next === undefined ? 'import' : 'preview';
  return (await loadBundledInvocation(call, file, {}, use)).job;
}

async function printNextTimes({ flags, terminal }: Call<Flags>, registry: JobRegistry): Promise<number> {
  const { buildTimetable } = await import('../../schedule/ticks.js');
  for (const job of registry.jobs) {
    const timetable = buildTimetable(job);
    const times = timetable.after(Date.now());
    const next = Array.from({ length: flags.next! }, () => new Date(times.next().value));
    const timeZone = job.schedule.timezone ?? 'UTC';
    const local = new Intl.DateTimeFormat('en-GB', { timeZone, dateStyle: 'full', timeStyle: 'long' });
    const lines = next.map((time) => `  ${time.toISOString()}  ${local.format(time)}`);
    const text = [`${job.name}: ${timetable.text}`, ...lines].join('\n');
    terminal.result({ job: job.name, schedule: timetable.text, next }, text);
  }
  return registry.problems.length > 0 ? EXIT.refused : EXIT.success;
}

function runLine(result: RunResult): string {
  const { startedAt, job, seconds } = result;
  // A run whose process died has no counts.
  const counts = result.streams.length > 0 ? `; ${formatCounts(result, false)}` : '';
  const audit = hasRepairs(result.audit) ? `; audit: ${formatAudit(result.audit)}` : '';
  return `${startedAt}  ${job}: ${statusText(result)} in ${duration(seconds * 1000)}${counts}${audit}`;
}

async function runSchedule(call: Call<Flags>, registry: JobRegistry): Promise<number> {
  const { flags, parameters, terminal, stop } = call;
  const temporal = temporalOptions(flags);
  const state = chosenStatePath(flags.state);
  if (temporal) (await import('../../temporal/server.js')).requirePackages('client');
  const { Scheduler } = await import('../../schedule/scheduler.js');
  const { RunnerPool } = await import('../../schedule/runner-pool.js');
  const scheduler = new Scheduler({
    registry,
    launcher: new RunnerPool({ parameters, temporal }),
    statePath: (job) => statePath(state, job),
    maxJobs: flags.maxJobs,
    log: terminal.log,
    stop,
    clock: Date.now,
  });
  scheduler.onRun((result) => {
    if (result.error) terminal.log('error', result.error, { job: result.job });
    terminal.result(result, runLine(result));
  });
  let server: StatusServer | undefined;
  try {
    if (flags.listen !== undefined) {
      const { serve } = await import('../../web/server.js');
      server = await serve(scheduler, flags.listen, process.env.TIDEMARK_TOKEN);
      terminal.log('info', `The status page is at ${server.url}`, { url: server.url });
    }
    const jobs = pluralize(registry.jobs.length, 'job');
    terminal.log('info', `Scheduling ${jobs}, at most ${flags.maxJobs} at once.`);
    await scheduler.run();
  } finally {
    await server?.close();
    await scheduler.close();
  }
  return EXIT.success;
}

export const schedule: Register = (parent) => {
  const defaultMaxJobs = Math.max(2, Math.min(4, availableParallelism()));
  const command = parent
    .command('schedule')
    .description('run jobs by their `schedule`, until stopped')
    .argument('<path...>', 'job files, folders of them, bundles or URLs')
    .option('--max-jobs <n>', 'how many jobs run at once', positiveNumber, defaultMaxJobs)
    .option('--listen <[host:]port>', 'serve a status page and metrics; beyond loopback, set $TIDEMARK_TOKEN')
    .option('--next <n>', 'print the coming times of each job, and run nothing', positiveNumber);

  addAction<Flags>(addTemporalFlags(command), 'job', async (call) => {
    const { args, flags, parameters, terminal } = call;
    const { JobRegistry } = await import('../../schedule/job-registry.js');
    const log: Observer['log'] = (level, ...entry) => {
      if (level !== 'info' || flags.next === undefined) terminal.log(level, ...entry);
    };
    const registry = new JobRegistry(args, parameters, log, (file) => loadScheduled(call, file));
    await registry.refresh();
    if (registry.jobs.length === 0) {
      throw SyncError.refused(
        `There is no job to schedule in ${formatList(args.map((each) => (isUrl(each) ? displayUrl(each) : each)))}.`,
        registry.problems.length > 0
          ? 'Correct the files that are named in the log.'
          : 'Give a job a schedule, such as `schedule: { every: 5m }` or `schedule: { cron: "0 * * * *" }`.',
      );
    }
    return flags.next === undefined ? runSchedule(call, registry) : printNextTimes(call, registry);
  });
};
