import type { FieldType } from '../../../../src/plugin/index.js';
import { shortened } from '../../../../src/plugin/text.js';
import { DONE, type Remedy } from '../../loss.js';
import type { TimeOptions } from '../../times.js';
import { jsonOf } from '../../value-text.js';
import type { Dialect } from '../dialect.js';
import type { WallClock } from '../wall-clock.js';

/** A value that its column cannot hold. The message continues "The value …". */
export class Misfit extends Error {
  about(value: unknown): string {
    return `${shortened(jsonOf(value), 60)} ${this.message}`;
  }
}

/** How one column's values may be converted, and where to say what was done. */
export interface Rules extends TimeOptions {
  dialect: Dialect;
  clock: WallClock;
  /** The type of the field that the values come from, if it is known. */
  from?: FieldType;
  onLoss?: readonly Remedy[];
  emptyAsNull?: boolean;
  /** Set if text in a JSON column is a string, even where it reads as JSON. */
  keepsStrings?: boolean;
  note(what: string): void;
}

/** Returns, and counts the loss, only if the policy allows it. */
export function permit(rules: Rules, remedy: Remedy, reason: string): void {
  if (!rules.onLoss?.includes(remedy)) throw new Misfit(reason);
  rules.note(DONE[remedy]);
}
