import { DEFAULT_MAX_SHARE } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import { formatNumber, pluralize } from '../../plugin/helpers/text.js';
import type { Target } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import type { KeyInput } from '../task/protocol.js';
import { needsDeleting, type Repairer } from './compare.js';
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
  run: StreamRun,
  target: Target,
  leave: Leave,
  takes: Repairer['takes'] = () => true,
): Repairer {
  const { targets } = run.inspection;
  const send = (input: KeyInput): Promise<void> =>
    run.dispatcher.run(
      { kind: 'repair', input, writers: [target.node.name], skipsOtherWriters: targets.length > 1 },
      run.context.stop,
    );
  const keysOf = (verdicts: readonly Verdict[]): string[] => verdicts.map(({ key }) => key);
  return {
    takes,
    permit(deletions, rows) {
      const { endpoint, deleteHazard } = target.destination;
      const why = deleteHazard ? `and ${deleteHazard}` : objection(run, target, deletions, rows, leave);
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
      const { checkpoints } = run;
      const deleted = keysOf(verdicts.filter(needsDeleting));
      const keys = keysOf(verdicts.filter(({ kind }) => kind !== 'extra'));
      // Deleting may leave it empty. The next run looks again.
      if (deleted.length > 0)
        checkpoints.updateDestination(target.destination.endpoint, { populated: false });
      // The checkpoint drops the saved fingerprints before the first write.
      await checkpoints.checkpoint((state) => ({ ...state, partlyLoaded: state.watermark === null }));
      // In this order, so that a document which is sent again outranks the deletion of what was in its way.
      if (deleted.length > 0) await send({ deleted });
      if (keys.length > 0) await send({ keys });
      await checkpoints.checkpoint();
    },
  };
}
