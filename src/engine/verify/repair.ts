import { DEFAULT_MAX_SHARE } from '../../job/schema.js';
import { SyncError } from '../../plugin/errors.js';
import { formatNumber, pluralize } from '../../plugin/helpers/text.js';
import type { Target } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import type { KeyInput } from '../task/protocol.js';
import { isDifference, type Verdict, type VerdictKind } from './confirm.js';

export type RepairRun = Pick<StreamRun, 'context' | 'inspection' | 'checkpoints' | 'dispatcher'>;

/** How many rows a repair may delete. With `own-share`, it may delete only from a table that the job created. */
type DeleteLimit = 'unlimited' | 'share' | 'own-share';

export function needsDeleting({ kind, isInTheWay }: Verdict): boolean {
  return kind === 'extra' || (kind === 'different' && isInTheWay);
}

/** Repairs through ordinary tasks, so that versions, retries and rejects work as in a run. */
export class Repairer {
  constructor(
    private readonly run: RepairRun,
    private readonly target: Target,
    private readonly limit: DeleteLimit,
    private readonly filter: (kind: VerdictKind) => boolean = () => true,
  ) {}

  handles(verdict: Verdict): boolean {
    return isDifference(verdict) && !verdict.cannotBeRepaired && this.filter(verdict.kind);
  }

  /** Throws if that many of the table's rows must not be deleted. Call it before changing anything. */
  checkDeletions(deletions: number, rows: number): void {
    if (deletions === 0) return;
    const { endpoint, deleteHazard, isOwn } = this.target.destination;
    const refuse = (why: string, fix?: string): never => {
      const what = `${pluralize(deletions, 'row')} from ${endpoint.name}`;
      throw new SyncError('permanent', `Nothing was repaired: it would delete ${what}, ${why}.`, { fix });
    };
    if (deleteHazard) refuse(`and ${deleteHazard}`);
    if (this.limit === 'unlimited') return;
    const fix = 'If the source and the filter are right, use `sync verify --repair --force`.';
    if (this.limit === 'own-share' && !isOwn) refuse('which this job did not create', fix);
    const share = this.run.inspection.pipeline.deletes?.maxShare ?? DEFAULT_MAX_SHARE;
    if (deletions > share * rows)
      refuse(`which is over ${Number((share * 100).toFixed(4))}% of its ${formatNumber(rows)}`, fix);
  }

  async repair(verdicts: readonly Verdict[]): Promise<void> {
    const { context, inspection, checkpoints, dispatcher } = this.run;
    const { node, destination } = this.target;
    const skipsOtherWriters = inspection.targets.length > 1;
    const send = (input: KeyInput): Promise<void> =>
      dispatcher.run({ kind: 'repair', input, writers: [node.name], skipsOtherWriters }, context.stop);
    const deleted = verdicts.filter(needsDeleting).map(({ key }) => key);
    const keys = verdicts.filter(({ kind }) => kind !== 'extra').map(({ key }) => key);

    // Deleting may leave the destination empty, so the next run has to find out again whether it has rows.
    if (deleted.length > 0) checkpoints.updateDestination(destination.endpoint, { populated: false });
    // This save drops the saved fingerprints before the first write.
    await checkpoints.beginRepair();
    // The deletions go first, so that a document which is sent again gets a higher version than its deletion.
    if (deleted.length > 0) await send({ deleted });
    if (keys.length > 0) await send({ keys });
    await checkpoints.checkpoint();
  }
}
