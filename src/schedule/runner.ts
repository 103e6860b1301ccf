import { type ChildProcess, fork } from 'node:child_process';
import type { RunResult } from '../engine/runtime/result.js';
import type { Invocation } from '../engine/commands/run.js';
import { SyncError } from '../plugin/errors.js';
import { formatDuration } from '../plugin/helpers/text.js';
import { graceOf } from './grace.js';
import type { Common, FromRunner, ToRunner } from './runner-protocol.js';

/** A runner that has grown past this is replaced, which gives a large load's memory back and bounds any leak. */
const MOST_RESIDENT_BYTES = 256 * 1024 * 1024;
const STDERR_KEPT = 16 * 1024;

/** A child process that runs jobs, so that one which crashes or hangs takes nothing else with it. */
export class Runner {
  /** Whether it can take another run. */
  isFit = true;
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private ending = '';
  private stderr = '';
  private onEnd: (() => void) | undefined;

  constructor(private readonly common: Common) {
    // Detached, so that a Ctrl-C reaches the scheduler alone.
    this.child = fork(new URL('runner-main.js', import.meta.url), {
      detached: true,
      stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
    });
    this.child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_KEPT);
    });
    const kill = (): void => void this.child.kill('SIGKILL');
    process.on('exit', kill);
    this.ended = new Promise<string>((resolve) => {
      this.child.on('error', (error) => {
        resolve(error.message);
      });
      this.child.on('close', (status, signal) => {
        resolve(signal ?? `exit status ${status!}`);
      });
    }).then((ending) => {
      process.off('exit', kill);
      this.isFit = false;
      this.ending = ending;
      this.onEnd?.();
    });
  }

  /** Rejects if the process dies: with the stop's reason, if it was killed for not heeding that. */
  run({ job, state, observer, stop }: Invocation, timeout: number): Promise<RunResult> {
    const { child } = this;
    const over = new AbortController();
    const timers: NodeJS.Timeout[] = [];
    let stoppedFor: Error | undefined;
    const halt = (reason: Error, failure?: SyncError): void => {
      stoppedFor ??= reason;
      this.send({ type: 'stop', failure: failure && { message: failure.message, fix: failure.fix } });
      timers.push(setTimeout(() => child.kill('SIGKILL'), graceOf(job)));
    };
    const timeOut = (): void => {
      const failure = new SyncError('permanent', `The run took longer than ${formatDuration(timeout)}.`, {
        fix: 'The next one continues from its checkpoints. To allow more, raise `schedule.timeout`.',
      });
      halt(failure, failure);
    };
    timers.push(setTimeout(timeOut, timeout));
    const onStop = (): void => {
      halt(stop.reason as Error);
    };
    stop.addEventListener('abort', onStop, { signal: over.signal });

    this.stderr = '';
    return new Promise<RunResult>((resolve, reject) => {
      child.on('message', (message: FromRunner) => {
        if (message.type === 'log') observer.log(...message.entry);
        else {
          // A run that was cut short may have left requests behind.
          this.isFit &&=
            message.residentBytes <= MOST_RESIDENT_BYTES && message.result.status === 'succeeded';
          resolve(message.result);
        }
      });
      this.onEnd = () => {
        reject(stoppedFor ?? this.crash());
      };
      this.send({ type: 'run', definition: job.definition, state, ...this.common });
    }).finally(() => {
      over.abort();
      timers.forEach(clearTimeout);
      child.removeAllListeners('message');
      this.onEnd = undefined;
    });
  }

  /** Only between runs, when it has nothing to save. */
  close(): Promise<void> {
    this.child.kill('SIGKILL');
    return this.ended;
  }

  private send(message: ToRunner): void {
    // A message to a dead process fails, and its end is reported anyway.
    this.child.send(message, () => undefined);
  }

  private crash(): SyncError {
    const cause = /^(?:FATAL ERROR|\w*Error)\b.*/m.exec(this.stderr)?.[0];
    return new SyncError(
      'permanent',
      `The run's process died (${this.ending})${cause ? `: ${cause}` : '.'}`,
      {
        fix: 'Nothing is lost: the next run continues from its checkpoints. If it happens again, check the memory limit.',
      },
    );
  }
}
