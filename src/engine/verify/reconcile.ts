import { addTo } from '../../plugin/collector.js';
import { counted } from '../../plugin/text.js';
import { type Branch, obstacleToComparing } from '../branches.js';
import type { Delivery } from '../delivery.js';
import { compare } from './compare.js';
import { repairerOf } from './repair.js';
import { openSides } from './sides.js';
import { emptyTally } from './tally.js';

/** Compares keys, deletes the rows whose documents are gone, and sends the documents that have none. */
export async function reconcile(delivery: Delivery, branch: Branch): Promise<void> {
  const { coordinator, inspection, result } = delivery;
  const { destination } = branch;
  const isAsked = inspection.pipeline.deletes?.reconcile !== undefined;
  const obstacle = obstacleToComparing(inspection, branch);
  if (obstacle) {
    delivery.warn(
      `${obstacle} So ${destination.endpoint.name} keeps the rows of documents that were deleted before the load.`,
    );
    return;
  }
  const sides = await openSides(coordinator, inspection, branch, { keysOnly: true });
  // Another's table may hold rows that never came from this source, so there the job must have asked for it.
  const mayDelete = destination.isOwn || isAsked;
  // Rows that have expired would be sent again, and expire again, for ever.
  const repairer = repairerOf(delivery, branch, 'share', ({ kind }) =>
    kind === 'extra' ? mayDelete : !destination.expires,
  );

  const tally = emptyTally();
  try {
    await compare(sides, tally, delivery.warn.bind(delivery), repairer);
  } finally {
    const { compared, missing, extra, repaired } = tally;
    result.reconciled = addTo({ compared, missing, extra, repaired }, result.reconciled ?? {});
  }
  if (!mayDelete && tally.extra > 0) {
    delivery.warn(
      `${destination.endpoint.name} keeps ${counted(tally.extra, 'row')} with no document, since this job did not create it. \`sync verify --repair --force\` deletes them.`,
    );
  }
}
