const PAUSE = 2000;
const PATIENCE = 10_000;

/** Asks for one path of the API again and again. */
export class Feed<Data extends { now: string }> {
  /** The last answer, which outlives a lost connection. Null if there is nothing at the path. */
  data: Data | null | undefined;
  /** Why the last request failed. */
  trouble: string | undefined;
  private receivedAt = 0;
  private isStopped = false;

  constructor(
    private readonly path: string,
    private readonly onChange: () => void,
  ) {
    void this.poll();
  }

  /** The server's clock, so that a wrong one here cannot make old data look fresh. */
  now(): number {
    return this.data ? Date.parse(this.data.now) + Date.now() - this.receivedAt : Date.now();
  }

  stop(): void {
    this.isStopped = true;
  }

  private async poll(): Promise<void> {
    while (!this.isStopped) {
      this.trouble = await this.ask().catch(() => 'The scheduler does not answer.');
      this.onChange();
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
    }
  }

  private async ask(): Promise<string | undefined> {
    // Not against the document's own URL: fetch refuses one that holds a password.
    const url = new URL(this.path, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE) });
    if (response.status === 401) return 'The token is no longer accepted. Reload to give another.';
    if (!response.ok && response.status !== 404) return `The server answers with status ${response.status}.`;
    this.data = response.ok ? ((await response.json()) as Data) : null;
    this.receivedAt = Date.now();
    return undefined;
  }
}
