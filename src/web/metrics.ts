// The Prometheus metrics. A job's label is `sync_job`, because Prometheus uses `job` itself.
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { RunResult } from '../engine/runtime/result.js';
import type { SchedulerStatus } from '../schedule/status.js';
import type { JobReport, Overview, StreamReport } from './api.js';
import { HEALTHS } from './health.js';
import { readOverview } from './reports.js';

// The gauges are read from the state at every scrape. A null value gives no series.
type JobGauge = [help: string, measure: (job: JobReport) => number];
type StreamGauge = [help: string, measure: (stream: StreamReport, now: number) => number | null];

const seconds = (time: string): number => Date.parse(time) / 1000;

const JOB_GAUGES: Record<string, JobGauge> = {
  running: ['1 while any process runs the job.', (job) => Number(job.running !== null)],
  consecutive_failures: ['Scheduled runs that have failed in a row.', (job) => job.failures],
  next_run_timestamp_seconds: ['When the next run is due.', (job) => seconds(job.nextRun)],
  interval_seconds: ['The time between two ticks.', (job) => job.intervalSeconds],
};

const STREAM_GAUGES: Record<string, StreamGauge> = {
  freshness_seconds: [
    'How far the destination may be behind the source.',
    ({ syncedThrough }, now) => (syncedThrough === null ? null : now - seconds(syncedThrough)),
  ],
  synced_through_timestamp_seconds: [
    'When the last successful run was planned.',
    ({ syncedThrough }) => (syncedThrough === null ? null : seconds(syncedThrough)),
  ],
  verified_through_timestamp_seconds: [
    "When the audit's last complete pass started, or 0 if there has been none.",
    ({ audited, verifiedThrough }) => {
      if (verifiedThrough !== null) return seconds(verifiedThrough);
      // Without a series, no alert would tell of an audit that never gets to its end.
      return audited ? 0 : null;
    },
  ],
  watermark_age_seconds: ['The age of a time watermark.', (stream) => stream.watermarkAge],
  documents_left: [
    'An estimate of what an unfinished run has to read.',
    (stream) => stream.unfinished?.left ?? 0,
  ],
  unresolved_rejects: ['Rejects that are stored and not dismissed.', (stream) => stream.rejects.unresolved],
  blocking_rejects: ['Rejects that count against the error limit.', (stream) => stream.rejects.blocking],
};

/** Builds a new registry for each scrape, so that no series is left of a removed job or stream. */
function buildGauges({ now, alive, jobs, problems }: Overview): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name: `tidemark_${name}`, help, labelNames, registers: [registry] });

  gauge('scheduler_alive', '0 while the scheduler is stuck or shutting down.').set(Number(alive));
  gauge('broken_job_files', 'Job files that do not load, or whose state does not open.').set(problems.length);

  const health = gauge('job_health', '1 for the health that the job has, 0 for the others.', [
    'sync_job',
    'health',
  ]);
  for (const job of jobs)
    for (const each of HEALTHS) health.labels(job.job, each).set(Number(job.health === each));

  for (const [name, [help, measure]] of Object.entries(JOB_GAUGES)) {
    const metric = gauge(`job_${name}`, help, ['sync_job']);
    for (const job of jobs) metric.labels(job.job).set(measure(job));
  }
  for (const [name, [help, measure]] of Object.entries(STREAM_GAUGES)) {
    const metric = gauge(`stream_${name}`, help, ['sync_job', 'stream']);
    for (const { job, streams } of jobs) {
      for (const stream of streams.filter((each) => !each.retired)) {
        const value = measure(stream, seconds(now));
        if (value !== null) metric.labels(job, stream.stream).set(value);
      }
    }
  }
  return registry;
}

const STATUSES = ['succeeded', 'failed', 'interrupted'] as const;
const OUTCOMES = ['written', 'unchanged', 'filtered', 'rejected'] as const;

/** What this scheduler's runs have done since it started. */
class Counters {
  readonly registry = new Registry();
  private readonly runs = this.counter('runs', 'Runs that have ended.', 'status');
  private readonly documents = this.counter(
    'documents',
    'Documents read, by what became of them.',
    'outcome',
  );
  private readonly bytes = this.counter('bytes', 'Bytes read from the source.');
  private readonly retries = this.counter('retries', 'Retries within runs, after an outage.');
  private readonly compared = this.counter('audit_compared', 'Documents that the audit has compared.');
  private readonly repaired = this.counter(
    'audit_repaired',
    'Missing or different rows that the audit has repaired.',
  );
  private readonly deleted = this.counter('audit_deleted', 'Rows that the audit has deleted.');
  private readonly duration = new Histogram({
    name: 'tidemark_run_duration_seconds',
    help: 'How long runs took.',
    labelNames: ['sync_job'],
    buckets: [0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 21_600],
    registers: [this.registry],
  });
  private readonly jobs = new Set<string>();

  count(result: RunResult): void {
    const { job } = result;
    this.start(job);
    this.runs.labels(job, result.status).inc();
    for (const outcome of OUTCOMES) this.documents.labels(job, outcome).inc(result[outcome]);
    this.bytes.labels(job).inc(result.bytes);
    this.retries.labels(job).inc(result.retries);
    this.compared.labels(job).inc(result.audit.compared);
    this.repaired.labels(job).inc(result.audit.repaired);
    this.deleted.labels(job).inc(result.audit.deleted);
    this.duration.labels(job).observe(result.seconds);
  }

  /** Gives each of these jobs its series, and drops those of any other. */
  keepOnly(jobs: string[]): void {
    for (const job of this.jobs) if (!jobs.includes(job)) this.drop(job);
    for (const job of jobs) this.start(job);
  }

  /** A series must be seen at 0, or `increase()` misses its first step. */
  private start(job: string): void {
    if (this.jobs.has(job)) return;
    this.jobs.add(job);
    for (const [counter, labels] of this.series(job)) counter.labels(...labels).inc(0);
    this.duration.zero({ sync_job: job });
  }

  private drop(job: string): void {
    this.jobs.delete(job);
    for (const [counter, labels] of this.series(job)) counter.remove(...labels);
    this.duration.remove(job);
  }

  private series(job: string): [Counter, string[]][] {
    return [
      ...STATUSES.map((status): [Counter, string[]] => [this.runs, [job, status]]),
      ...OUTCOMES.map((outcome): [Counter, string[]] => [this.documents, [job, outcome]]),
      [this.bytes, [job]],
      [this.retries, [job]],
      [this.compared, [job]],
      [this.repaired, [job]],
      [this.deleted, [job]],
    ];
  }

  private counter(name: string, help: string, ...labels: string[]): Counter {
    const labelNames = ['sync_job', ...labels];
    return new Counter({ name: `tidemark_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}

/** These default gauges are named like counters, which `promtool check metrics` refuses. Other gauges give the same figures by type. */
const MISNAMED = ['handles', 'requests', 'resources'].map((name) => `nodejs_active_${name}_total`);

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** Starts to count the scheduler's runs, and returns the function that answers a scrape. */
export function collectMetrics(scheduler: SchedulerStatus): () => Promise<string> {
  const counters = new Counters();
  const processMetrics = new Registry();
  collectDefaultMetrics({ register: processMetrics });
  for (const name of MISNAMED) processMetrics.removeSingleMetric(name);
  scheduler.onRun((result) => {
    counters.count(result);
  });

  return async () => {
    const overview = await readOverview(scheduler);
    counters.keepOnly(overview.jobs.map(({ job }) => job));
    return Registry.merge([buildGauges(overview), counters.registry, processMetrics]).metrics();
  };
}
