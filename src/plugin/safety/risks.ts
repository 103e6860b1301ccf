/**
 * A risk is a rule that refuses a job, although a user may have a reason to go ahead. The job then names the rule
 * in `accept`. The risks here mean the same for every source and destination, so any plugin may report them as
 * fatal findings. A plugin lists further ones in its own `risks`.
 */
export const COMMON_RISKS: readonly string[] = [
  // A document may be stored more than once.
  'resend',
  'replay-duplicates',
  'table-duplicates',
  'table-key-changes',
  'table-sharding',
  'materialized-view',
  'no-key',
  'label-changed',
  'temporal-overlap',
  // Different documents may become one row, or an older state may win.
  'table-key',
  'table-shared-keys',
  'table-version',
  'key-repeated',
  'key-folded',
  'key-mixed',
  // Rows that the job did not write may be deleted.
  'deletes-foreign',
  'changes-foreign',
  // Documents may be left out.
  'output-unused',
  'deletes-unclear',
  // A column may stay empty.
  'field-absent',
  // A value that the job hides, or a row whose document is gone, may be in the destination.
  'hidden-field-lookalike',
  'hiding-changed',
  'source-replaced',
  'filter-changed',
  // Keys or cursor values that the job hides may be in Temporal's history.
  'temporal-hidden-values',
  // Documents or their changes may not arrive.
  'filter-type',
  'cursor-missing',
  'cursor-future',
  'cursor-text-order',
];
