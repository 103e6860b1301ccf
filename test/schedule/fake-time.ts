// Schedulers on a real state file, with a clock that the test sets and runs that end when the test says so.
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { emptyRunResult, type RunResult } from '../../src/engine/runtime/result.js';
import { JobRegistry } from '../../src/schedule/job-registry.js';
import { Scheduler } from '../../src/schedule/scheduler.js';
import { testFolder } from '../support/folder.js';
import { writeJob } from '../support/job-file.js';

const URLS = { MONGODB_URL: 'mongodb://127.0.0.1:1', CLICKHOUSE_URL: 'http://127.0.0.1:1' };

export const iso = (time: number) => new Date(time).toISOString().replace('.000', '');

export function fakeTime(start: string) {
  const folder = testFolder();
  const state = join(folder, 'sync.db');
  let now = Date.parse(start);
  const started: { job: string; at: string; channels: number }[] = [];
  const logs: string[] = [];
  const open: ((outcome: Partial<RunResult>) => void)[] = [];

  /** Ends the runs in progress, and lets their schedulers hear of it. */
  async function finish(outcome: Partial<RunResult> = {}) {
    for (const end of open.splice(0)) end(outcome);
    await new Promise(setImmediate);
  }

  function scheduler(maxJobs = 4) {
    const log = (_: string, message: string) => void logs.push(message);
    const made = new Scheduler({
      registry: new JobRegistry([folder], URLS, log),
      launcher: {
        run({ job }) {
          started.push({ job: job.name, at: iso(now), channels: job.channels });
          return new Promise((resolve) =>
            open.push((outcome) => resolve({ ...emptyRunResult(job.name), ...outcome })),
          );
        },
        close: async () => {},
      },
      statePath: () => state,
      maxJobs,
      log,
      stop: new AbortController().signal,
      clock: () => now,
    });
    onTestFinished(() => made.close());
    return made;
  }

  return {
    folder,
    state,
    logs,
    started,
    scheduler,
    finish,
    times: () => started.map(({ at }) => at),
    job: (schedule: object | undefined, name = 'orders', rest = {}) =>
      writeJob(join(folder, `${name}.yaml`), 'shop', { schedule, ...rest }),
    /** Sets the clock, and has the scheduler poll. */
    at(time: string, one: Scheduler) {
      now = Date.parse(time);
      return one.poll();
    },
    /** Polls once every `step` milliseconds up to `end`. Each run ends at once. */
    async passTo(end: string, one: Scheduler, step: number, outcome?: Partial<RunResult>) {
      const waits: number[] = [];
      for (; now <= Date.parse(end); now += step) {
        waits.push(await one.poll());
        await finish(outcome);
      }
      now -= step;
      return waits;
    },
  };
}
