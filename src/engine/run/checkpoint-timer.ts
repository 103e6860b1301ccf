/** Saves progress at most once an interval, and the first at once. */
export class Checkpointer {
  private timer: NodeJS.Timeout | undefined;
  private lastSaved = -Infinity;

  constructor(
    private readonly interval: number,
    private readonly save: () => Promise<void>,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  /** There is something new to save. With `urgent`, it does not wait for the interval. */
  touch(urgent = false): void {
    const wait = urgent ? 0 : this.lastSaved + this.interval - performance.now();
    if (wait <= 0) this.saveNow().catch(this.onFailure);
    else
      this.timer ??= setTimeout(
        () => {
          this.touch(true);
        },
        Math.min(wait, 2 ** 31 - 1),
      );
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private saveNow(): Promise<void> {
    this.cancel();
    this.lastSaved = performance.now();
    return this.save();
  }
}
