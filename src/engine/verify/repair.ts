import { DEFAULT_MAX_SHARE } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import { counted, grouped } from '../../plugin/text.js';
import type { Delivery } from '../delivery.js';
import type { Task } from '../task.js';
import { type Mender, needsDeleting } from './compare.js';
import type { Verdict } from './confirm.js';

/** Why so many rows must not be deleted unasked, if there is a reason. */
function objection({ inspection }: Delivery, deletions: number, rows: number): string | undefined {
  const { destination, pipeline } = inspection;
  const { deletes } = pipeline;
  // A job that carries deletes has been told to delete from its table.
  if (!destination.isOwn && !deletes) return 'which this job did not create';
  const share = deletes?.maxShare ?? DEFAULT_MAX_SHARE;
  return deletions > share * rows ? `which is over ${share * 100}% of its ${grouped(rows)}` : undefined;
}

/** Mends by the path of any other write, so that versions, retries and rejects work as in a run. */
export function menderOf(delivery: Delivery, force: boolean): Mender {
  const send = async (input: Task['input']): Promise<void> => {
    const assignment = { retriesRejects: false, describe: () => ({ input, collect: {} }), onCollected: () => undefined };
    await delivery.dispatch(assignment, delivery.coordinator.stop);
  };
  const keysOf = (verdicts: readonly Verdict[]): string[] => verdicts.map(({ key }) => key);
  return {
    takes: () => true,
    permit(deletions, rows) {
      const { endpoint, deleteHazard } = delivery.inspection.destination;
      const why = deleteHazard ? `and ${deleteHazard}` : (force ? undefined : objection(delivery, deletions, rows));
      if (deletions === 0 || why === undefined) return;
      throw new SyncError(
        'permanent',
        `Nothing was mended: it would delete ${counted(deletions, 'row')} from ${endpoint.name}, ${why}.`,
        { fix: deleteHazard ? undefined : 'If the source and the filter are right, use `sync verify --repair --force`.' },
      );
    },
    async mend(verdicts) {
      const { state } = delivery;
      const deleted = keysOf(verdicts.filter(needsDeleting));
      const keys = keysOf(verdicts.filter(({ kind }) => kind !== 'extra'));
      delivery.state = { ...state, partlyLoaded: state.watermark === null };
      // Drops the saved fingerprints before the first write.
      await delivery.checkpoint();
      // In this order, so that a document which is sent again outranks the deletion of what was in its way.
      if (deleted.length > 0) await send({ deleted });
      if (keys.length > 0) await send({ keys });
      await delivery.checkpoint();
    },
  };
}
