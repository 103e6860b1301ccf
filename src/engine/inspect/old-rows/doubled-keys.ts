// A table of the user's own may have several rows for one key, such as one for each region. Retiring old rows would
// keep only the newest of them, so the first run that would do so must be asked for.
import type { Finding } from '../../../plugin/errors.js';
import type { Context } from '../../runtime/context.js';
import { retryReadOnly } from '../../runtime/retry.js';
import type { InspectedSource, Target } from '../inspection.js';
import type { Earlier } from './last-known.js';

export async function doubledKeyFindings(
  context: Context,
  { saved: { state }, retryPolicy }: InspectedSource,
  { destination, preparation }: Target,
  earlier: Earlier | undefined,
): Promise<Finding[]> {
  const { endpoint, hasDoubledKeys, empty, mayHoldHistory } = destination;
  // A table that may hold history has a rule of its own.
  if (!hasDoubledKeys || empty || mayHoldHistory || preparation.removes === 'all') return [];
  // An unfinished run has passed this check, unless it is from a release that kept no record of hiding.
  const hasPassed = state.oldRowsRetired ?? (state.plans.length > 0 && earlier?.known.hiding !== undefined);
  if (context.options.full || (earlier && hasPassed)) return [];
  if (!(await retryReadOnly(retryPolicy, hasDoubledKeys))) return [];
  return [
    {
      level: 'fatal',
      rule: 'table-key-changes',
      message: `${endpoint.name} has several rows for one key, and this run would remove all but the newest. They may be old states of one document, or rows from different sources.`,
      fix: 'To have them removed, run once with --full.',
    },
  ];
}
