import { type FieldType, truncate } from '../../../../src/plugin/index.js';
import type { ConversionError, LossPolicy } from '../../../common/convert/loss.js';
import type { TimeOptions } from '../../../common/time/times.js';
import { formatJson } from '../../../common/bson/value-text.js';
import type { WallClock } from '../../../common/time/wall-clock.js';
import type { Dialect } from '../../dialect.js';

/** Here a `Misfit`'s message continues "The value …". */
export function describeFailure(value: unknown, { message }: ConversionError): string {
  return `${truncate(formatJson(value), 60)} ${message}`;
}

/** How one column's values may be converted, and where to say what was done. */
export interface Rules extends TimeOptions, LossPolicy {
  dialect: Dialect;
  clock: WallClock;
  /** The type of the field that the values come from, if it is known. */
  from?: FieldType;
  emptyAsNull?: boolean;
  /** Set if text in a JSON column is a string, even where it reads as JSON. */
  keepsStrings?: boolean;
}
