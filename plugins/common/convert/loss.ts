// The `onLoss` policy: what may be done to a value that does not fit, instead of rejecting its document.
import { z } from 'zod';
import type { Rounding } from './exact-number.js';

const REMEDIES = ['round', 'truncate', 'clamp', 'null'] as const;

export type LossAction = (typeof REMEDIES)[number];

/** What each is counted as. */
export const DONE: Record<LossAction, string> = {
  round: 'rounded',
  truncate: 'truncated',
  clamp: 'clamped',
  null: 'made null',
};

/** The option, for a writer that has these remedies. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- a schema is its own type
export function onLossOption(remedies: readonly LossAction[] = REMEDIES) {
  const word = z.enum(['reject', ...remedies]);
  // YAML reads a bare `null` as no value.
  const one = remedies.includes('null') ? word.or(z.null().transform(() => 'null' as const)) : word;
  return z
    .union(
      [one, z.array(one)],
      `must be ${word.options.slice(0, -1).join(', ')} or ${remedies.at(-1)!}, or a list of them`,
    )
    .transform((given) => [given].flat().filter((each) => each !== 'reject'))
    .optional()
    .describe('What to do with a value that does not fit. Default: reject its document.');
}

/** A value that does not fit its column. It takes no stack trace, since there can be one in every row. */
export class ConversionError extends Error {
  constructor(reason: string) {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(reason);
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** What may be done to one column's values, and where to say what was done. */
export interface LossPolicy {
  onLoss?: readonly LossAction[];
  count(what: string): void;
}

/** Returns, and counts the loss, only if the policy allows it. */
export function applyLossPolicy(policy: LossPolicy, remedy: LossAction, reason: string): void {
  if (!policy.onLoss?.includes(remedy)) throw new ConversionError(reason);
  policy.count(DONE[remedy]);
}

/** How a number loses digits, and the remedy that must allow it. */
export interface Shortening {
  remedy: LossAction;
  rounding: Rounding;
}

export const ROUND: Shortening = { remedy: 'round', rounding: 'nearest' };

/** `truncate` is for integers only, so that beside it `round` still serves decimals and times. */
export function toWhole(onLoss: readonly LossAction[] = []): Shortening {
  return onLoss.includes('truncate') ? { remedy: 'truncate', rounding: 'towardsZero' } : ROUND;
}
