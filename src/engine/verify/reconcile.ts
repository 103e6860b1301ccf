import { pluralize } from '../../plugin/helpers/text.js';
import { addTo } from '../../plugin/state/collector.js';
import { whyNotComparable, type Target } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, type Repairer } from './compare.js';
import { openSides } from './comparison-inputs.js';
import { repairerOf } from './repair.js';
import { emptyTally, type Tally } from './tally.js';

async function compareKeys(run: StreamRun, target: Target, takes: Repairer['takes']): Promise<Tally> {
  const { context, inspection, result } = run;
  const sides = await openSides(context, inspection, target, { keysOnly: true });
  const tally = emptyTally();
  try {
    await compare(sides, tally, run.warn.bind(run), repairerOf(run, target, 'share', takes));
  } finally {
    const { compared, missing, extra, repaired } = tally;
    result.reconciled = addTo({ compared, missing, extra, repaired }, result.reconciled ?? {});
  }
  return tally;
}

/** Compares keys and sends the documents that have no row. It deletes nothing. */
export async function sendMissing(run: StreamRun, target: Target): Promise<void> {
  await compareKeys(run, target, ({ kind }) => kind === 'missing');
}

/** Compares keys, deletes the rows whose documents are gone, and sends the documents that have none. */
export async function reconcile(run: StreamRun, target: Target): Promise<void> {
  const { inspection } = run;
  const { destination } = target;
  const isAsked = inspection.pipeline.deletes?.reconcile !== undefined;
  const obstacle = whyNotComparable(inspection, target);
  if (obstacle) {
    run.warn(
      `${obstacle} So ${destination.endpoint.name} keeps the rows of documents that were deleted before the load.`,
    );
    return;
  }
  // Another's table may hold rows that never came from this source, so there the job must have asked for it.
  const mayDelete = destination.isOwn || isAsked;
  // Rows that have expired would be sent again, and expire again, for ever.
  const tally = await compareKeys(run, target, ({ kind }) =>
    kind === 'extra' ? mayDelete : !destination.expires,
  );
  if (!mayDelete && tally.extra > 0) {
    run.warn(
      `${destination.endpoint.name} keeps ${pluralize(tally.extra, 'row')} with no document, since this job did not create it. \`sync verify --repair --force\` deletes them.`,
    );
  }
}
