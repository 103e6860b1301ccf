import { SyncError } from '../../plugin/errors.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import { hardDeletes } from '../inspect/audit/hard-deletes.js';
import { type Target, whyNotComparable } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, differencesLeft, emptyComparison } from '../verify/compare.js';
import { openComparison } from '../verify/comparison-inputs.js';
import { saveRepairs } from './resend.js';

/** Compares a new table with the source, and repairs it. It throws if a difference is left, and returns how many documents it has read. */
export async function verifyNewTable(run: StreamRun, target: Target): Promise<number> {
  const { context, inspection, checkpoints, throttle } = run;
  const { endpoint, lateColumns } = target.destination;
  const obstacle = whyNotComparable(inspection, target);
  if (obstacle) {
    run.warn(`${obstacle} So ${endpoint.name} is not verified.`);
    return 0;
  }
  const columnMark = lateColumns?.currentMark();
  // Unless the job mirrors deletes, a row without a document was carried over on purpose.
  const mirrors = hardDeletes(inspection, target) === 'mirror';
  const only = mirrors ? undefined : (['missing', 'different'] as const);
  const result = emptyComparison();
  const inputs = await openComparison(context, inspection, target, { keysOnly: false, throttle });
  await compare(inputs, result, run.warn.bind(run), { run, limit: 'share', only });
  // The first run after the swap fills the columns that are added from here on.
  checkpoints.updateDestination(endpoint, { columnMark });
  await saveRepairs(run);

  const left = differencesLeft(mirrors ? result : { ...result, extra: 0 });
  if (left <= 0) return result.compared;
  const columns = Object.keys(result.fields);
  const where = columns.length > 0 ? `, in ${formatList(columns)}` : '';
  throw new SyncError(
    'permanent',
    `${pluralize(left, 'row')} of ${endpoint.name} cannot be made equal to the source${where}.`,
    {
      fix: 'The old table is still in use. Correct the job or the documents, and run the command again.',
    },
  );
}
