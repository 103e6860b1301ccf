/** A longer delay makes `setTimeout` fire at once. */
const MAX_DELAY = 2 ** 31 - 1;

/** Calls `save` at most once in each interval. The first request is served at once. */
export class CheckpointTimer {
  private timer: NodeJS.Timeout | undefined;
  private lastSaved = -Infinity;

  constructor(
    private readonly interval: number,
    private readonly save: () => void,
  ) {}

  /** Says that there is new progress to save. An urgent request does not wait for the interval. */
  request({ isUrgent }: { isUrgent: boolean }): void {
    const wait = isUrgent ? 0 : this.lastSaved + this.interval - performance.now();
    if (wait <= 0) this.saveNow();
    else this.timer ??= setTimeout(this.saveNow, Math.min(wait, MAX_DELAY));
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private readonly saveNow = (): void => {
    this.cancel();
    this.lastSaved = performance.now();
    this.save();
  };
}
