// A run with `--follow` never ends by itself, so a command that needs the job's lock asks for it. The request is put in
// the state file, and for followers on other hosts also in the copy of the state. It expires unless it is renewed.
import type { JobValues } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { loadLockRequest, saveLockRequest } from '../../state/store/job-values.js';
import { LinkedAbortController, pauseFor } from './abort.js';

const ROW_KIND = 'request';

const POLL_INTERVAL = 1000;
const RENEWAL_INTERVAL = 2000;
/** The request of a command that has died holds a follower back for this long. */
const LIFETIME = 10_000;

/** Errors are ignored here. A request that is lost only makes a command wait, and the lock alone keeps writers apart. */
export class LockRequests {
  constructor(
    private readonly job: string,
    private readonly store: JobValues,
    private readonly table: StateTable | undefined,
  ) {}

  /** Asks for the lock until `work` has ended. */
  async whileAsking<Result>(work: () => Promise<Result>): Promise<Result> {
    const ended = new AbortController();
    const renew = async (): Promise<never> => {
      for (;;) {
        await this.write({ isAsking: true });
        await pauseFor(RENEWAL_INTERVAL, ended.signal);
      }
    };
    const renewing = renew().catch(() => undefined);
    try {
      return await work();
    } finally {
      ended.abort();
      await renewing;
      await this.write({ isAsking: false });
    }
  }

  /** Begins `work` once nobody asks for the lock, and calls `onRequest` if somebody asks before it has ended. */
  async whileListening<Result>(
    stop: AbortSignal,
    onRequest: () => void,
    work: () => Promise<Result>,
  ): Promise<Result> {
    while (await this.isAsked()) await pauseFor(POLL_INTERVAL, stop);
    const listening = new LinkedAbortController(stop);
    const listen = async (): Promise<void> => {
      do await pauseFor(POLL_INTERVAL, listening.signal);
      while (!(await this.isAsked()));
      if (!listening.signal.aborted) onRequest();
    };
    listen().catch(() => undefined);
    try {
      return await work();
    } finally {
      listening.abort();
    }
  }

  private async isAsked(): Promise<boolean> {
    const [time, rows = []] = await Promise.all([
      loadLockRequest(this.store, this.job).catch(() => undefined),
      this.table?.read([ROW_KIND]).catch(() => []),
    ]);
    const ages = rows.flatMap(({ value, age }) => (value === '' ? [] : age));
    if (time !== undefined) ages.push(Date.now() - time);
    // An age is negative if a clock was set back.
    return ages.some((age) => Math.abs(age) < LIFETIME);
  }

  /** Of two rows with one version, the later one counts. */
  private async write({ isAsking }: { isAsking: boolean }): Promise<void> {
    await Promise.allSettled([
      saveLockRequest(this.store, this.job, isAsking ? Date.now() : null),
      this.table?.write([{ kind: ROW_KIND, name: '', version: 0n, value: isAsking ? 'asked' : '' }]),
    ]);
  }
}
