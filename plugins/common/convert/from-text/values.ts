// Parses text into the value that a field of a given type has in a batch.
import { Binary, UUID } from 'bson';
import {
  type Field,
  type FieldType,
  type Instant,
  SECONDS_PER_DAY,
  SyncError,
} from '../../../../src/plugin/index.js';
import { formatTime, parseTime, type TimeOptions, timestampValue, toInstant } from '../../time/times.js';
import { ConversionError } from '../loss.js';
import { isJsonText } from '../text.js';
import type { Constant } from './column-options.js';
import { integerValue, parseDecimal, parseDouble, parseUnits } from './numbers.js';

/** Throws a `ConversionError` rather than change the value. */
export type Parser = (text: string) => unknown;

const TRUE = /^(true|t|yes|y|on|1)$/i;
const FALSE = /^(false|f|no|n|off|0)$/i;
/** Matches 2026/1/31 8:05. This needs no format, because the month follows a leading year in every country. */
const YEAR_FIRST = /^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:$|[ T](\d\d?))/;
const TIME_OF_DAY = /^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?$/;

/** A column's own `format` replaces the plugin's `formats`. */
export function columnTimeOptions(plugin: TimeOptions, { format }: { format?: string }): TimeOptions {
  return {
    timezone: plugin.timezone,
    formats: format === undefined ? plugin.formats : { timestamp: format },
  };
}

function toIso(_: string, year: string, month: string, day: string, hour: string | undefined): string {
  const date = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`;
  return hour === undefined ? date : `${date}T${hour.padStart(2, '0')}`;
}

export function parseInstant(text: string, times: TimeOptions): Instant {
  const padded = (): string => text.replace(YEAR_FIRST, toIso);
  const instant = toInstant(text, times) ?? toInstant(padded(), times);
  if (instant) return instant;
  if (parseTime(text, times.formats) ?? parseTime(padded(), times.formats))
    throw new ConversionError(`is a time that ${times.timezone!} skips`);
  if (/^\d+(\.\d+)?$/.test(text))
    throw new ConversionError(
      "is a bare number; give the column's `format`, or have the spreadsheet save it as a date",
    );
  const formats = Object.values(times.formats ?? {}).flat();
  throw new ConversionError(
    `is not a valid time in ${[...formats, 'ISO 8601'].join(' or ')}; give the column's \`format\`, such as dd/MM/yyyy HH:mm`,
  );
}

function parseTimestamp(text: string, scale: number, times: TimeOptions): Date | string {
  const instant = parseInstant(text, times);
  if (instant.fraction.length > scale)
    throw new ConversionError(
      `has more than ${scale} digits after the second's point; raise the column's \`scale\``,
    );
  return timestampValue(instant, scale);
}

function parseDate(text: string, { formats }: TimeOptions): string {
  const instant = parseInstant(text, { formats });
  if (instant.seconds % SECONDS_PER_DAY !== 0 || instant.fraction)
    throw new ConversionError('has a time of day; use the type timestamp');
  return formatTime(instant, 'yyyy-MM-dd');
}

function parseTimeOfDay(text: string, { formats }: TimeOptions): string {
  const instant = parseInstant(TIME_OF_DAY.test(text) ? `1970-01-01T${text}` : text, { formats });
  if (instant.seconds < 0 || instant.seconds >= SECONDS_PER_DAY)
    throw new ConversionError('has a date; use the type timestamp');
  return formatTime(instant, 'HH:mm:ss[.S]');
}

function parseBoolean(text: string): boolean {
  if (!TRUE.test(text) && !FALSE.test(text)) throw new ConversionError('is neither true nor false');
  return TRUE.test(text);
}

export function parseBase64(text: string): Binary {
  const decoded = Buffer.from(text, 'base64');
  if (decoded.toString('base64') !== text) throw new ConversionError('is not base64');
  return new Binary(decoded);
}

function parseUuid(text: string): UUID {
  if (!/^[\da-f]{32}$/i.test(text.replaceAll('-', ''))) throw new ConversionError('is not a UUID');
  return new UUID(text.replaceAll('-', ''));
}

function checkJson(text: string): string {
  if (!isJsonText(text)) throw new ConversionError('is not JSON');
  return text;
}

export function buildParser(field: Field, times: TimeOptions): Parser {
  const parsers: Record<FieldType, Parser> = {
    any: (text) => text,
    string: (text) => text,
    int32: (text) => integerValue(parseUnits(text), 'int32'),
    int64: (text) => integerValue(parseUnits(text), 'int64'),
    uint64: (text) => integerValue(parseUnits(text), 'uint64'),
    double: parseDouble,
    decimal: (text) => parseDecimal(text, field),
    timestamp: (text) => parseTimestamp(text, field.scale ?? 3, times),
    date: (text) => parseDate(text, times),
    time: (text) => parseTimeOfDay(text, times),
    boolean: parseBoolean,
    bytes: parseBase64,
    uuid: parseUuid,
    json: checkJson,
  };
  return parsers[field.type];
}

/** Parses a value from a column's options. The job is refused if the value does not fit. */
export function parseOptionValue<Value>(
  column: string,
  given: Constant,
  read: (text: string) => Value,
): Value {
  try {
    return read(String(given));
  } catch (error) {
    if (!(error instanceof ConversionError)) throw error;
    throw SyncError.refused(
      `In the column ${column}, ${JSON.stringify(given)} ${error.message}.`,
      "Change the value, or the column's `type`.",
    );
  }
}

export function constantValue(field: Field, given: Constant, parse: Parser): unknown {
  return given === null || field.type === 'any' ? given : parseOptionValue(field.name, given, parse);
}
