import { addTo } from '../../plugin/state/collector.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { type Target, obstacleToComparing } from '../inspect/targets.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, type Repairer } from './compare.js';
import { repairerOf } from './repair.js';
import { openSides } from './comparison-inputs.js';
import { emptyTally, type Tally } from './tally.js';

async function compareKeys(delivery: StreamRun, target: Target, takes: Repairer['takes']): Promise<Tally> {
  const { coordinator, inspection, result } = delivery;
  const sides = await openSides(coordinator, inspection, target, { keysOnly: true });
  const tally = emptyTally();
  try {
    await compare(sides, tally, delivery.warn.bind(delivery), repairerOf(delivery, target, 'share', takes));
  } finally {
    const { compared, missing, extra, repaired } = tally;
    result.reconciled = addTo({ compared, missing, extra, repaired }, result.reconciled ?? {});
  }
  return tally;
}

/** Compares keys and sends the documents that have no row. It deletes nothing. */
export async function sendMissing(delivery: StreamRun, target: Target): Promise<void> {
  await compareKeys(delivery, target, ({ kind }) => kind === 'missing');
}

/** Compares keys, deletes the rows whose documents are gone, and sends the documents that have none. */
export async function reconcile(delivery: StreamRun, target: Target): Promise<void> {
  const { inspection } = delivery;
  const { destination } = target;
  const isAsked = inspection.pipeline.deletes?.reconcile !== undefined;
  const obstacle = obstacleToComparing(inspection, target);
  if (obstacle) {
    delivery.warn(
      `${obstacle} So ${destination.endpoint.name} keeps the rows of documents that were deleted before the load.`,
    );
    return;
  }
  // Another's table may hold rows that never came from this source, so there the job must have asked for it.
  const mayDelete = destination.isOwn || isAsked;
  // Rows that have expired would be sent again, and expire again, for ever.
  const tally = await compareKeys(delivery, target, ({ kind }) =>
    kind === 'extra' ? mayDelete : !destination.expires,
  );
  if (!mayDelete && tally.extra > 0) {
    delivery.warn(
      `${destination.endpoint.name} keeps ${pluralize(tally.extra, 'row')} with no document, since this job did not create it. \`sync verify --repair --force\` deletes them.`,
    );
  }
}
