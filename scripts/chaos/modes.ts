import type { PartialJob } from '../../test/support/job-file.js';

export interface Mode {
  /** What the live job has of its own. */
  live: PartialJob;
  /** Whether documents are also deleted. */
  deletes: boolean;
  isStandalone?: boolean;
  follows?: boolean;
  /** Whether each job has two readers, which merge, and two writers. */
  isGraph?: boolean;
  /** Whether there are faults that only the audit can heal. Without them it is off, since it would hide a load's mistakes. */
  isAudited?: boolean;
}

/** Short, so that a change which one run misses is not picked up by the next. */
const CURSOR = { lookback: '3s' };

const CHANGES = {
  incremental: { cursor: undefined, changeStream: true, followDelay: '100ms' },
  deletes: { field: 'isDeleted' },
};

export const MODES = {
  cursor: { live: { incremental: CURSOR }, deletes: false },
  deletes: {
    live: { incremental: CURSOR, deletes: { field: 'isDeleted', reconcile: '1ms' } },
    deletes: true,
    isStandalone: true,
  },
  graph: { live: { incremental: CURSOR }, deletes: false, isGraph: true },
  changes: { live: CHANGES, deletes: true },
  follow: { live: CHANGES, deletes: true, follows: true },
  audit: { live: {}, deletes: true, isStandalone: true, isAudited: true },
} satisfies Record<string, Mode>;

/** Each rebuild loads the whole collection, which grows all the time. */
const LARGER_BATCHES = { collection: 'live', batchSize: 300 };

/** These rebuild the live table again and again, beside runs or a follower. */
export const REBUILD_MODES = {
  rebuild: {
    live: { reader: LARGER_BATCHES, incremental: CURSOR, deletes: { hard: 'keep' } },
    deletes: false,
  },
  'rebuild-follow': { ...MODES.follow, live: { reader: LARGER_BATCHES, ...CHANGES } },
} satisfies Record<string, Mode>;
