import { Counter, Histogram, Registry } from 'prom-client';
import type { RunResult } from '../engine/runtime/result.js';

const STATUSES = ['succeeded', 'failed', 'interrupted'] as const;
const OUTCOMES = ['written', 'unchanged', 'filtered', 'rejected'] as const;

/** What this scheduler's runs have done since it started. Prometheus keeps the label `job` for itself. */
export class Counters {
  readonly registry = new Registry();
  private readonly runs = this.counter('runs', 'Runs that have ended.', 'status');
  private readonly documents = this.counter(
    'documents',
    'Documents read, by what became of them.',
    'outcome',
  );
  private readonly bytes = this.counter('bytes', 'Bytes read from the source.');
  private readonly retries = this.counter('retries', 'Retries within runs, after an outage.');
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
    ];
  }

  private counter(name: string, help: string, ...labels: string[]): Counter {
    const labelNames = ['sync_job', ...labels];
    return new Counter({ name: `tidemark_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}
