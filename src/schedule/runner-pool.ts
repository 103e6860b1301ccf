import { reportFailure } from '../engine/commands/run.js';
import type { Invocation } from '../engine/commands/session.js';
import { emptyRunResult, outcomeOf, type RunResult } from '../engine/runtime/result.js';
import type { SharedRunOptions } from './runner-protocol.js';
import { Runner } from './runner.js';

/** An idle runner is kept for this many milliseconds, because starting one takes as long as several idle runs. */
const IDLE_TIMEOUT = 90_000;

/** Runs the jobs that the scheduler starts. */
export interface Launcher {
  /** Never rejects: a crash or a timeout is a failed result. */
  run(invocation: Invocation, timeout: number): Promise<RunResult>;
  close(): Promise<void>;
}

export class RunnerPool implements Launcher {
  private readonly idle = new Map<Runner, NodeJS.Timeout>();

  constructor(private readonly shared: SharedRunOptions) {}

  async run(invocation: Invocation, timeout: number): Promise<RunResult> {
    const { job, statePath: state, stop } = invocation;
    const started = { ...emptyRunResult(job.name), state };
    let runner: Runner | undefined;
    try {
      stop.throwIfAborted();
      runner = this.take();
      return await runner.run(invocation, timeout);
    } catch (error) {
      const seconds = (Date.now() - Date.parse(started.startedAt)) / 1000;
      const result = { ...started, seconds, ...outcomeOf(error, stop, job.redact) };
      return result.status === 'failed' ? await reportFailure(invocation, result) : result;
    } finally {
      if (runner) await this.giveBack(runner);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.idle.keys()].map((runner) => this.removeFromIdle(runner).close()));
  }

  /** Takes the runner that was used last, so that surplus runners stay idle and are closed. */
  private take(): Runner {
    const runner = [...this.idle.keys()].findLast(({ isReusable }) => isReusable) ?? new Runner(this.shared);
    return this.removeFromIdle(runner);
  }

  private async giveBack(runner: Runner): Promise<void> {
    if (!runner.isReusable) return runner.close();
    const timer = setTimeout(() => void this.removeFromIdle(runner).close(), IDLE_TIMEOUT);
    this.idle.set(runner, timer);
  }

  private removeFromIdle(runner: Runner): Runner {
    clearTimeout(this.idle.get(runner));
    this.idle.delete(runner);
    return runner;
  }
}
