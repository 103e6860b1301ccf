// Helpers for abort signals. Work that is stopped rejects with the signal's own reason, which is how callers tell a
// stop from a failure.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * An abort controller that also aborts when its parent signal does. `AbortSignal.any` would leave a reference on the
 * parent for each use, which is a memory leak in a run that follows changes for months.
 */
export class LinkedAbortController {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  private readonly onParentAbort = (): void => {
    this.abort(this.parent.reason);
  };

  constructor(private readonly parent: AbortSignal) {
    setMaxListeners(0, this.signal);
    parent.addEventListener('abort', this.onParentAbort);
    if (parent.aborted) this.onParentAbort();
  }

  abort(reason?: unknown): void {
    this.unlink();
    this.controller.abort(reason);
  }

  /** Call this or `abort` when the work is over. */
  unlink(): void {
    this.parent.removeEventListener('abort', this.onParentAbort);
  }
}

export async function pauseFor(milliseconds: number, stop: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal: stop }).catch(() => {
    stop.throwIfAborted();
  });
}

/** Stops waiting for `work` when `stop` is aborted. The work itself goes on, so it must be work that changes nothing. */
export function unlessStopped<Result>(work: Promise<Result>, stop: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => {
      reject(stop.reason as Error);
    };
    if (stop.aborted) onAbort();
    stop.addEventListener('abort', onAbort);
    work.then(resolve, reject).finally(() => {
      stop.removeEventListener('abort', onAbort);
    });
  });
}
