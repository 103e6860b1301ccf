import type { Lease, StateWriter, StreamKey } from '../../plugin/state/store.js';

/** A change to the state of some streams. A `dismissal` changes only rejects, and makes no revision. */
export interface StateChange {
  kind: 'checkpoint' | 'commit' | 'dismissal';
  keys: StreamKey[];
}

export interface ChangeObserver extends Pick<Lease, 'awaitCopy' | 'eraseTraces'> {
  /** Gets the lease itself, whose changes are not observed. */
  onLock(lease: Lease): void;
  /** Must call `apply`, which makes the change, and return its result. */
  around<Result>(change: StateChange, apply: () => Promise<Result>): Promise<Result>;
}

/** A writer that makes each change to a stream through `observer`. */
export function observedWriter(store: StateWriter, observer: ChangeObserver): StateWriter {
  return {
    jobValue: (job, name) => store.jobValue(job, name),
    updateJobValue: (job, name, change) => store.updateJobValue(job, name, change),
    async lock(job, timeout) {
      const lease = await store.lock(job, timeout);
      observer.onLock(lease);
      return {
        holder: lease.holder,
        commit(commits) {
          const kind = commits[0]?.reason === 'progress' ? 'checkpoint' : 'commit';
          return observer.around({ kind, keys: commits.map(({ key }) => key) }, () => lease.commit(commits));
        },
        dismiss: (key, rejectKeys) =>
          observer.around({ kind: 'dismissal', keys: [key] }, () => lease.dismiss(key, rejectKeys)),
        awaitCopy: observer.awaitCopy,
        eraseTraces: observer.eraseTraces,
        remove: (key) => lease.remove(key),
        nextGeneration: (key, floor) => lease.nextGeneration(key, floor),
        transaction: (work) => lease.transaction(work),
        startRun: (startedAt) => lease.startRun(startedAt),
        finishRun: (id, summary) => lease.finishRun(id, summary),
        release: () => lease.release(),
      };
    },
  };
}
