import { SyncError } from '../../plugin/errors.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import { hardDeletes } from '../inspect/audit/hard-deletes.js';
import { type Target, whyNotComparable } from '../inspect/inspection.js';
import type { StreamRun } from '../run/stream-run.js';
import { compare, emptyComparison } from '../verify/compare.js';
import { openComparison } from '../verify/comparison-inputs.js';
import type { VerdictKind, Verdict } from '../verify/confirm.js';
import { saveRepairs } from './resend.js';

/** Compares a new table with the source and repairs it. Returns the number of documents, and throws if a row stays wrong. */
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
  const only: VerdictKind[] = ['missing', 'different'];
  if (hardDeletes(inspection, target) === 'mirror') only.push('extra');
  let wrongRows = 0;
  const columns = new Set<string>();
  const onUnrepaired = (verdicts: Verdict[]): void => {
    for (const { fields } of verdicts.filter(({ kind }) => only.includes(kind))) {
      wrongRows++;
      for (const field of fields) columns.add(field);
    }
  };

  const result = emptyComparison();
  const inputs = await openComparison(context, inspection, target, { keysOnly: false, throttle });
  await compare(inputs, result, run.warn.bind(run), { run, limit: 'share', only, onUnrepaired });
  // The first run after the swap fills the columns that are added from here on.
  checkpoints.updateDestination(endpoint, { columnMark });
  await saveRepairs(run);
  if (wrongRows === 0) return result.compared;

  const where = columns.size > 0 ? `, in ${formatList([...columns])}` : '';
  const message = `${pluralize(wrongRows, 'row')} of ${endpoint.name} cannot be made equal to the source${where}.`;
  throw new SyncError('permanent', message, {
    fix: 'Nothing was swapped. Correct the job or the documents, and run the command again.',
  });
}
