// What is read from state at every scrape. A null value gives no series.
import { Gauge, Registry } from 'prom-client';
import type { JobReport, Overview, StreamReport } from './api.js';
import { HEALTHS } from './health.js';

type Table<Subject> = Record<string, [help: string, value: (subject: Subject, now: number) => number | null]>;

const seconds = (time: string): number => Date.parse(time) / 1000;

const OF_JOB: Table<JobReport> = {
  running: ['1 while any process runs the job.', (job) => Number(job.running !== null)],
  consecutive_failures: ['Scheduled runs that have failed in a row.', (job) => job.failures],
  next_run_timestamp_seconds: ['When the next run is due.', (job) => seconds(job.nextRun)],
  interval_seconds: ['The time between two ticks.', (job) => job.intervalSeconds],
};

const OF_STREAM: Table<StreamReport> = {
  freshness_seconds: [
    'How far the destination may be behind the source.',
    ({ syncedThrough }, now) => (syncedThrough === null ? null : now - seconds(syncedThrough)),
  ],
  synced_through_timestamp_seconds: [
    'When the last successful run was planned.',
    ({ syncedThrough }) => (syncedThrough === null ? null : seconds(syncedThrough)),
  ],
  watermark_age_seconds: ['The age of a time watermark.', (stream) => stream.watermarkAge],
  documents_left: [
    'An estimate of what an unfinished run has to read.',
    (stream) => stream.unfinished?.left ?? 0,
  ],
  unresolved_rejects: ['Rejects that are stored and not dismissed.', (stream) => stream.rejects.unresolved],
  blocking_rejects: ['Rejects that count against the error limit.', (stream) => stream.rejects.blocking],
};

/** A new registry, so that nothing is left of a job or stream that has gone. */
export function gaugesOf({ now, alive, jobs, problems }: Overview): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `tidemark_${name}`, help, labelNames, registers: [registry] });

  function add<Subject>(
    level: string,
    table: Table<Subject>,
    labels: string[],
    rows: [string[], Subject][],
  ): void {
    for (const [name, [help, valueOf]] of Object.entries(table)) {
      const metric = gauge(`${level}_${name}`, help, ...labels);
      for (const [labelValues, subject] of rows) {
        const value = valueOf(subject, seconds(now));
        if (value !== null) metric.labels(...labelValues).set(value);
      }
    }
  }

  gauge('scheduler_alive', '0 while the scheduler is stuck or shutting down.').set(Number(alive));
  gauge('broken_job_files', 'Job files that do not load, or whose state does not open.').set(problems.length);

  const health = gauge(
    'job_health',
    '1 for the health that the job has, 0 for the others.',
    'sync_job',
    'health',
  );
  for (const job of jobs)
    for (const each of HEALTHS) health.labels(job.job, each).set(Number(job.health === each));

  add(
    'job',
    OF_JOB,
    ['sync_job'],
    jobs.map((job) => [[job.job], job]),
  );
  const streams = jobs.flatMap(({ job, streams }) =>
    streams
      .filter((each) => !each.retired)
      .map((each): [string[], StreamReport] => [[job, each.stream], each]),
  );
  add('stream', OF_STREAM, ['sync_job', 'stream'], streams);
  return registry;
}
