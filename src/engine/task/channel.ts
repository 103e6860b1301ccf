/**
 * A queue from one producer to one consumer, bounded in bytes. An item counts until the consumer asks for the
 * next, so the bound covers the one being written. An item larger than the bound passes alone.
 */
export class Channel<Item> {
  /** Milliseconds that the consumer has waited for items. */
  waited = 0;
  private readonly queue: { item: Item; bytes: number }[] = [];
  private bytes = 0;
  private closed: { error?: unknown } | undefined;
  private abandoned = false;
  private readonly wake: (() => void)[] = [];

  constructor(private readonly capacity: number) {}

  /** Resolves false if the consumer has gone. */
  async push(item: Item, bytes: number): Promise<boolean> {
    await this.until(() => this.abandoned || this.bytes === 0 || this.bytes + bytes <= this.capacity);
    if (this.abandoned) return false;
    this.queue.push({ item, bytes });
    this.bytes += bytes;
    this.notify();
    return true;
  }

  /** The producer calls this when it is done. If it failed, the consumer gets the error after the items before it. */
  end(failure?: { error: unknown }): void {
    this.closed = failure ?? {};
    this.notify();
  }

  /** The consumer calls this when it wants no more. What is queued is dropped, and both sides stop waiting. */
  abandon(): void {
    this.abandoned = true;
    this.notify();
  }

  /** Whether the consumer has had every item that the producer will ever make. */
  get drained(): boolean {
    return this.closed !== undefined && !('error' in this.closed) && this.queue.length === 0;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    for (;;) {
      const start = performance.now();
      await this.until(() => this.abandoned || this.queue.length > 0 || this.closed !== undefined);
      this.waited += performance.now() - start;
      if (this.abandoned) return;
      const next = this.queue.shift();
      if (!next) break;
      yield next.item;
      this.bytes -= next.bytes;
      this.notify();
    }
    if (this.closed && 'error' in this.closed) throw this.closed.error;
  }

  private async until(ready: () => boolean): Promise<void> {
    while (!ready()) await new Promise<void>((resolve) => this.wake.push(resolve));
  }

  private notify(): void {
    for (const resolve of this.wake.splice(0)) resolve();
  }
}
