// The `onLoss` policy says what may be done to a value that does not fit, instead of rejecting its document. Each
// value that is not stored exactly is counted, and a sink reports the counts in `WriteResult.converted`.
import { z } from 'zod';

const LOSS_ACTIONS = ['round', 'truncate', 'clamp', 'null'] as const;

export type LossAction = (typeof LOSS_ACTIONS)[number];

export const COUNTED_AS: Record<LossAction, string> = {
  round: 'rounded',
  truncate: 'truncated',
  clamp: 'clamped',
  null: 'made null',
};

/** The `onLoss` option of a writer that supports these actions. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- a schema is its own type
export function onLossOption(actions: readonly LossAction[] = LOSS_ACTIONS) {
  const word = z.enum(['reject', ...actions]);
  // YAML reads a bare `null` as no value.
  const one = actions.includes('null') ? word.or(z.null().transform(() => 'null' as const)) : word;
  return z
    .union(
      [one, z.array(one)],
      `must be ${word.options.slice(0, -1).join(', ')} or ${actions.at(-1)!}, or a list of them`,
    )
    .transform((given) => [given].flat().filter((each) => each !== 'reject'))
    .optional()
    .describe('What to do with a value that does not fit. Default: reject its document.');
}

/** A value does not fit its column. It has no stack trace, because that is slow and every row may throw one. */
export class ConversionError extends Error {
  constructor(reason: string) {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(reason);
    Error.stackTraceLimit = stackTraceLimit;
  }
}

export interface LossPolicy {
  /** What may be done to the column's values. */
  onLoss?: readonly LossAction[];
  /** Records what was done to one value, such as "rounded". */
  count(what: string): void;
}

/** Counts the action if the policy allows it. Otherwise throws a `ConversionError` with the reason. */
export function applyLossPolicy(policy: LossPolicy, action: LossAction, reason: string): void {
  if (!policy.onLoss?.includes(action)) throw new ConversionError(reason);
  policy.count(COUNTED_AS[action]);
}

/** Adds each conversion, such as "price: rounded", to its total. Pass only those of rows that were not rejected. */
export function countConversions(
  totals: Record<string, number>,
  conversions: readonly string[],
  times = 1,
): void {
  for (const name of conversions) totals[name] = (totals[name] ?? 0) + times;
}
