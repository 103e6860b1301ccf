// Rows that are older than the first record of hiding may have been written with other steps, or with another secret.
import type { Finding } from '../../../plugin/errors.js';
import type { HidingRecord } from '../../../state/schema.js';
import { nodeTitles } from '../hiding.js';
import type { InspectedSource, Target } from '../inspection.js';
import { HIDING } from './causes.js';
import type { TargetHiding } from './hiding-record.js';
import type { Earlier } from './last-known.js';

/** Whether the destination's rows, if it has any, may be older than the first record. */
export function mayPredateRecord(
  { destination }: Target,
  earlier: Earlier | undefined,
  before: HidingRecord | undefined,
): boolean {
  if (before) return before.isAssumed === true;
  // Without state, `holdsOldRows` says only that some may be out of sight, which is true of every new job too.
  return earlier !== undefined || !destination.holdsOldRows;
}

export function assumedHidingWarning(
  source: InspectedSource,
  { destination }: Target,
  { nodes }: TargetHiding,
): Finding {
  const remedy = destination.purger
    ? 'run once with --purge. That also removes the rows whose documents are gone.'
    : 'remove the rows yourself, and then run once with --full.';
  return {
    level: 'warning',
    rule: 'hiding-unknown',
    message: `Nothing shows that all rows in ${destination.endpoint.name} went through ${nodeTitles(source, nodes)} as the job is now.`,
    fix: `If the job has ever hidden less or had another secret, ${remedy} If not, one run with \`accept: [${HIDING}]\` ends this warning.`,
  };
}
