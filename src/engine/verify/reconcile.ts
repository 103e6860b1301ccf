import type { Delivery } from '../delivery.js';
import { compare } from './compare.js';
import { menderOf } from './repair.js';
import { openSides } from './sides.js';
import { emptyTally } from './tally.js';

/** Compares keys, deletes the rows whose documents are gone, and sends the documents that have none. */
export async function reconcile(delivery: Delivery): Promise<void> {
  const { coordinator, inspection, result } = delivery;
  const { destination } = inspection;
  const sides = await openSides(coordinator, inspection, { keysOnly: true });
  const mender = menderOf(delivery, 'share');
  // Rows that have expired would be sent again, and expire again, for ever.
  if (destination.expires) mender.takes = ({ kind }) => kind === 'extra';
  const tally = emptyTally();
  try {
    await compare(sides, tally, delivery.warn.bind(delivery), mender);
  } finally {
    const { compared, missing, extra, repaired } = tally;
    result.reconciled = { compared, missing, extra, repaired };
  }
}
