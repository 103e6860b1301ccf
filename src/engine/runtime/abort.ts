import { setMaxListeners } from 'node:events';

/**
 * Ends one piece of work, as `stop` does too. `AbortSignal.any` would leave something on `stop` for each, which
 * a run that follows for months cannot afford.
 */
export class LinkedAbortController {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  private readonly onStop = (): void => {
    this.abort(this.stop.reason);
  };

  constructor(private readonly stop: AbortSignal) {
    setMaxListeners(0, this.signal);
    stop.addEventListener('abort', this.onStop);
    if (stop.aborted) this.onStop();
  }

  abort(reason?: unknown): void {
    this.release();
    this.controller.abort(reason);
  }

  /** The work is over. */
  release(): void {
    this.stop.removeEventListener('abort', this.onStop);
  }
}
