// The reject rules: which rejects count against the error limit, and when one clears.
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/instant.js';
import type { Collected } from '../../plugin/state/collector.js';
import type { StreamCommit, RejectSummary, StoredReject } from '../../plugin/state/store.js';

/** Dismissals expire. One whose document is still being read must not, or that document would block again. */
function needsRenewing({ status, time }: RejectSummary): boolean {
  return status === 'dismissed' && Date.now() - time > MILLISECONDS_PER_DAY;
}

/** One stream's rejects during a command, with the changes that the next commit must carry. */
export class DeadLetters {
  private readonly known: Map<string, RejectSummary>;
  private unsaved = new Map<string, StoredReject | null>();
  private unsavedBytes = 0;

  constructor(stored: readonly RejectSummary[]) {
    this.known = new Map(stored.map((reject) => [reject.key, reject]));
  }

  get keys(): string[] {
    return [...this.known.keys()];
  }

  /** Those that no finished plan has tolerated and no operator has dismissed. */
  get blocking(): RejectSummary[] {
    return [...this.known.values()].filter((reject) => reject.status === 'new');
  }

  get unresolved(): RejectSummary[] {
    return [...this.known.values()].filter((reject) => reject.status !== 'dismissed');
  }

  /** Bytes of documents that are held in memory until the next commit. */
  get backlog(): number {
    return this.unsavedBytes;
  }

  /**
   * Returns how many of the rejects were settled before and have not changed: those are not counted again.
   * With `retrying`, a reject keeps its status whatever has changed, since no plan is there to settle it.
   */
  record(
    { rejects, resolved }: Pick<Collected, 'rejects' | 'resolved'>,
    run: number | null,
    retrying: boolean,
  ): number {
    for (const key of resolved) {
      if (this.known.delete(key)) this.unsaved.set(key, null);
    }
    let repeats = 0;
    for (const { document, ...reject } of rejects) {
      const before = this.known.get(reject.key);
      const isRepeat = !retrying && before?.digest === reject.digest && before.status !== 'new';
      if (isRepeat) repeats++;
      if (isRepeat && !needsRenewing(before)) continue;
      const status = before && (retrying || isRepeat) ? before.status : 'new';
      const summary = { ...reject, status, run, time: Date.now() };
      this.known.set(reject.key, summary);
      this.unsaved.set(reject.key, { ...summary, document });
      this.unsavedBytes += document.length;
    }
    return repeats;
  }

  /** Hands over what has changed since the last call. */
  takeChanges(): Pick<StreamCommit, 'rejects' | 'resolved'> {
    const changes = [...this.unsaved];
    this.unsaved = new Map();
    this.unsavedBytes = 0;
    return {
      rejects: changes.flatMap(([, reject]) => reject ?? []),
      resolved: changes.flatMap(([key, reject]) => (reject ? [] : key)),
    };
  }

  /** Mirrors a commit with `tolerate`. */
  tolerate(): void {
    for (const reject of this.blocking) this.known.set(reject.key, { ...reject, status: 'tolerated' });
  }
}

/** How many rejects a plan may have, or null while only its end can tell. `read` is given at that end. */
export function rejectAllowance(
  { records, ratio }: { records?: number; ratio?: number },
  read?: number,
): number | null {
  if (ratio === undefined) return records ?? 0;
  // The small addition keeps 0.29 of 100 from coming out as 28.
  return read === undefined
    ? (records ?? null)
    : Math.min(Math.floor(ratio * read + 1e-9), records ?? Infinity);
}
