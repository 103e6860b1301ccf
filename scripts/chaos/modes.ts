import type { PartialJob } from '../../test/support/job-file.js';

export interface Mode {
  /** What the live job has of its own. */
  live: PartialJob;
  /** Whether documents are also removed, and flagged as deleted. */
  deletes: boolean;
  isStandalone?: boolean;
  follows?: boolean;
  /** Whether each job has two readers, which merge, and two writers. */
  isGraph?: boolean;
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
} satisfies Record<string, Mode>;
