// Finds out from its values whether a number or text cursor is a time, and what follows from that for the window.
import { FixedOffsetZone } from 'luxon';
import { cursorType, type CursorValue, rank } from '../../plugin/cursor.js';
import { EARLIEST_EPOCH, inferFormat, inferUnit, textTime } from '../../plugin/helpers/time.js';
import type { CursorSpec } from '../schema.js';
import { isOnScale, timeScale } from './time-scale.js';

const HOUR = 3_600_000;
/** If this many different values include no time, the cursor is a counter and later runs do not sample it again. */
const ENOUGH_VALUES = 100;
/** Text that does not sort in the order it was written: 31/01/2026, 10:30, or a random UUID. */
const UNORDERED =
  /^\d\d?[-/. ]\w+[-/. ,]+\d{4}$|^\d\d?[-/.]\d\d?[-/.]\d\d|\d:\d\d|^[\da-f]{8}-[\da-f]{4}-[1-5]/i;

export interface Inference {
  spec: CursorSpec;
  /** A value of a text cursor that does not grow as text sorts. */
  unordered?: string;
}

/** Whether the cursor's values must be sampled. `bound` is the upper bound that was found using `spec`. */
export function needsInference(spec: CursorSpec, bound: CursorValue | undefined): boolean {
  const { unit, format, inferred } = spec;
  if (unit === 'none' || (!inferred && (unit ?? format))) return false;
  if (bound === undefined) return inferred !== undefined;
  if (typeof bound !== 'string')
    return cursorType(bound) === 'number' && !inferred && Number(rank(bound)) >= EARLIEST_EPOCH;
  if (!inferred) return true;
  // The application may have changed how it writes its times.
  const offset = textTime(bound)?.offset;
  const isNewOffset = offset !== undefined && !inferred.offsets.includes(offset);
  return isNewOffset || !isOnScale(timeScale('string', spec)!, bound);
}

/** `values` are all numbers or all text, and `given` is the cursor as the job has it. */
export function inferCursor(given: CursorSpec, values: (number | string)[], now: number): Inference {
  const texts = values.filter((value) => typeof value === 'string').filter((text) => text !== '');
  const { format, offsets = [] } = inferFormat(texts, now) ?? {};
  const inferred = { offsets };
  if (format !== undefined) {
    const highest = offsets.at(-1);
    const timezone = highest === undefined ? given.timezone : FixedOffsetZone.instance(highest).name;
    return { spec: { ...given, format, timezone, inferred } };
  }
  // Text of one width, such as a padded counter or a ULID, sorts as it grows.
  const unordered = texts.find((text) => text.length !== texts[0]!.length || UNORDERED.test(text));
  if (unordered !== undefined) return { spec: given, unordered };

  const numbers = values.filter((value) => typeof value === 'number' || /^\d+$/.test(value)).map(Number);
  const unit = inferUnit(numbers, now) ?? (new Set(values).size >= ENOUGH_VALUES ? 'none' : undefined);
  return { spec: unit ? { ...given, unit, inferred } : given };
}

/** By how many milliseconds the text of two writes at one instant may differ. */
export function offsetSpread({ inferred }: CursorSpec): number {
  const offsets = inferred?.offsets ?? [];
  return ((offsets.at(-1) ?? 0) - (offsets[0] ?? 0)) * 60_000;
}

/** Milliseconds to add to the lookback of an inferred text cursor. An unknown zone may turn its clocks back. */
export function extraLookback({ format, timezone, inferred }: CursorSpec): number {
  if (!inferred || format === undefined) return 0;
  const { offsets } = inferred;
  const isZoneKnown = offsets.length === 0 ? timezone !== undefined : offsets.every((offset) => offset === 0);
  // Within one second, text with more or fewer digits after the point does not sort by time.
  return isZoneKnown ? 1000 : HOUR;
}

/** How far a correct value may seem to be ahead of the source's clock. Text with no zone is read as UTC. */
export function allowedLead({ format, timezone }: CursorSpec): number {
  return format !== undefined && timezone === undefined ? 14 * HOUR : HOUR;
}
