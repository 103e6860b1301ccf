const POLL_INTERVAL = 2000;
const REQUEST_TIMEOUT = 10_000;

/** Polls one path of the API. */
export class Poller<Data extends { now: string }> {
  /** The last answer, which is kept when the connection is lost. Null if there is nothing at the path. */
  data: Data | null | undefined;
  /** Why the last request failed. */
  error: string | undefined;
  private receivedAt = 0;
  private isStopped = false;

  constructor(
    private readonly path: string,
    private readonly onChange: () => void,
  ) {
    void this.poll();
  }

  /** The server's clock, so that a wrong clock in the browser cannot make old data look fresh. */
  now(): number {
    return this.data ? Date.parse(this.data.now) + Date.now() - this.receivedAt : Date.now();
  }

  stop(): void {
    this.isStopped = true;
  }

  private async poll(): Promise<void> {
    while (!this.isStopped) {
      this.error = await this.fetchData().catch(() => 'The scheduler does not answer.');
      this.onChange();
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL));
    }
  }

  /** Returns what went wrong, if anything did. */
  private async fetchData(): Promise<string | undefined> {
    // The document's own URL cannot be the base, because it may hold a password, which fetch refuses.
    const url = new URL(this.path, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT) });
    if (response.status === 401) return 'The token is no longer accepted. Reload to give another.';
    if (!response.ok && response.status !== 404) return `The server answers with status ${response.status}.`;
    this.data = response.ok ? ((await response.json()) as Data) : null;
    this.receivedAt = Date.now();
    return undefined;
  }
}
