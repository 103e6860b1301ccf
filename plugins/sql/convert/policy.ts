import { type FieldType, truncate } from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';
import { ConversionError, type LossPolicy } from '../../common/convert/loss.js';
import type { TimeOptions } from '../../common/time/times.js';
import type { WallClock } from '../../common/time/wall-clock.js';
import type { Dialect } from '../dialect.js';

/** In the SQL plugins, a `ConversionError` has a message that follows the value, such as "is not a number". */
export function describeFailure(value: unknown, { message }: ConversionError): string {
  return `${truncate(formatJson(value), 60)} ${message}`;
}

/** How one column's values may be converted. */
export interface ColumnPolicy extends TimeOptions, LossPolicy {
  dialect: Dialect;
  clock: WallClock;
  /** The type of the field that the values come from, if it is known. */
  from?: FieldType;
  emptyAsNull?: boolean;
  /** Set if a JSON column stores text as a JSON string, even text that is valid JSON itself. */
  keepsStrings?: boolean;
}

/** Returns undefined if a value does not fit. */
export function tryConversion<Result>(conversion: () => Result): Result | undefined {
  try {
    return conversion();
  } catch (error) {
    if (error instanceof ConversionError) return undefined;
    throw error;
  }
}
