import { DEFAULT_MAX_SHARE } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import { pluralize, formatNumber } from '../../plugin/helpers/text.js';
import { withDestinations } from '../../state/schema.js';
import type { Target } from '../inspect/targets.js';
import type { StreamRun } from '../run/stream-run.js';
import type { Task } from '../task/protocol.js';
import { type Repairer, needsDeleting } from './compare.js';
import type { Verdict } from './confirm.js';

/** Which deletions are allowed: any, up to the job's share of the table, or that only in a table of its own. */
type Leave = 'any' | 'share' | 'own';

/** Why so many rows must not be deleted unasked, if there is a reason. */
function objection(
  { inspection: { pipeline } }: StreamRun,
  { destination }: Target,
  deletions: number,
  rows: number,
  leave: Leave,
): string | undefined {
  if (leave === 'any') return undefined;
  if (leave === 'own' && !destination.isOwn) return 'which this job did not create';
  const share = pipeline.deletes?.maxShare ?? DEFAULT_MAX_SHARE;
  return deletions > share * rows
    ? `which is over ${Number((share * 100).toFixed(4))}% of its ${formatNumber(rows)}`
    : undefined;
}

/** Repairs by the path of any other write, so that versions, retries and rejects work as in a run. */
export function repairerOf(
  delivery: StreamRun,
  target: Target,
  leave: Leave,
  takes: Repairer['takes'] = () => true,
): Repairer {
  const { targets } = delivery.inspection;
  const send = async (input: Task['input']): Promise<void> => {
    const assignment = {
      writers: [target.node.name],
      isAside: targets.length > 1,
      retriesRejects: false,
      describe: () => ({ input }),
    };
    await delivery.dispatch(assignment, delivery.coordinator.stop);
  };
  const keysOf = (verdicts: readonly Verdict[]): string[] => verdicts.map(({ key }) => key);
  return {
    takes,
    permit(deletions, rows) {
      const { endpoint, deleteHazard } = target.destination;
      const why = deleteHazard ? `and ${deleteHazard}` : objection(delivery, target, deletions, rows, leave);
      if (deletions === 0 || why === undefined) return;
      throw new SyncError(
        'permanent',
        `Nothing was repaired: it would delete ${pluralize(deletions, 'row')} from ${endpoint.name}, ${why}.`,
        {
          fix: deleteHazard
            ? undefined
            : 'If the source and the filter are right, use `sync verify --repair --force`.',
        },
      );
    },
    async repair(verdicts) {
      const { state } = delivery;
      const deleted = keysOf(verdicts.filter(needsDeleting));
      const keys = keysOf(verdicts.filter(({ kind }) => kind !== 'extra'));
      // Deleting may leave it empty. The next run looks again.
      const looked = withDestinations(
        state,
        (index) => targets[index] === target && deleted.length > 0 && { populated: false },
      );
      delivery.state = { ...looked, partlyLoaded: state.watermark === null };
      // Drops the saved fingerprints before the first write.
      await delivery.checkpoint();
      // In this order, so that a document which is sent again outranks the deletion of what was in its way.
      if (deleted.length > 0) await send({ deleted });
      if (keys.length > 0) await send({ keys });
      await delivery.checkpoint();
    },
  };
}
