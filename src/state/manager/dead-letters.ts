import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import type { Collected } from '../../plugin/state/collector.js';
import type { RejectSummary, StoredReject, StreamCommit } from '../../plugin/state/store.js';
import { isSameRejection } from '../rules/rejects.js';

/** This is well within the time for which a store keeps a dismissal. */
const DAYS_BEFORE_AUDIT_RENEWS = 14;

/** A dismissal expires with time. If its document is still being read it is renewed, or the document would block again. */
function needsRenewing({ status, time }: RejectSummary, days = 1): boolean {
  return status === 'dismissed' && Date.now() - time > days * MILLISECONDS_PER_DAY;
}

/** One stream's rejects during a run, with the changes that the next save must write. */
export class DeadLetters {
  /** The size of the rejected documents that are held in memory until the next save. */
  unsavedBytes = 0;
  private readonly known: Map<string, RejectSummary>;
  /** Null stands for a reject that is to be deleted. */
  private unsaved = new Map<string, StoredReject | null>();

  constructor(
    stored: readonly RejectSummary[],
    private readonly runId: number | null,
  ) {
    this.known = new Map(stored.map((reject) => [reject.key, reject]));
  }

  get keys(): string[] {
    return [...this.known.keys()];
  }

  /** The reject with this key. A dismissal that will soon expire is left out, so that the caller sends and renews it. */
  findCurrent(key: string): RejectSummary | undefined {
    const reject = this.known.get(key);
    return reject && needsRenewing(reject, DAYS_BEFORE_AUDIT_RENEWS) ? undefined : reject;
  }

  /** The rejects that count against the error limit: no finished plan has tolerated them, and none is dismissed. */
  get blocking(): RejectSummary[] {
    return [...this.known.values()].filter((reject) => reject.status === 'new');
  }

  get unresolved(): RejectSummary[] {
    return [...this.known.values()].filter((reject) => reject.status !== 'dismissed');
  }

  /**
   * Returns how many of the rejects were tolerated or dismissed before, and have not changed. A changed one blocks
   * again. `keepsStatus` prevents that for rejects that are retried, since no plan would tolerate them afterwards.
   */
  record(
    { rejects, resolved }: Pick<Collected, 'rejects' | 'resolved'>,
    { keepsStatus }: { keepsStatus: boolean },
  ): number {
    for (const key of resolved) if (this.known.delete(key)) this.unsaved.set(key, null);
    let unchanged = 0;
    for (const { document, ...reject } of rejects) {
      const before = this.known.get(reject.key);
      const isUnchanged =
        !keepsStatus && before !== undefined && before.status !== 'new' && isSameRejection(before, reject);
      if (isUnchanged) unchanged++;
      if (isUnchanged && before.digest === reject.digest && !needsRenewing(before)) continue;
      const status = before && (keepsStatus || isUnchanged) ? before.status : 'new';
      const summary = { ...reject, status, run: this.runId, time: Date.now() };
      this.known.set(reject.key, summary);
      this.unsaved.set(reject.key, { ...summary, document });
      this.unsavedBytes += document.length;
    }
    return unchanged;
  }

  /** Returns what has changed since the last call. */
  takeChanges(): Pick<StreamCommit, 'rejects' | 'resolved'> {
    const changes = [...this.unsaved];
    this.unsaved = new Map();
    this.unsavedBytes = 0;
    return {
      rejects: changes.flatMap(([, reject]) => reject ?? []),
      resolved: changes.flatMap(([key, reject]) => (reject ? [] : key)),
    };
  }

  /** Does in memory what a commit with `tolerate` has done in the store. */
  tolerate(): void {
    for (const reject of this.blocking) this.known.set(reject.key, { ...reject, status: 'tolerated' });
  }
}
