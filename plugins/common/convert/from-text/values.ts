// Text to a field's value, as it travels in a batch.
import { Binary, UUID } from 'bson';
import { type Field, type Instant, SyncError } from '../../../../src/plugin/index.js';
import { ConversionError } from '../loss.js';
import { formatTime, parseTime, type TimeOptions, timestampValue, toInstant } from '../../time/times.js';
import type { Constant } from './column-options.js';
import { integerValue, parseDecimal, parseDouble, parseUnits } from './numbers.js';

/** Throws a `Misfit` rather than change the value. */
export type Parser = (text: string) => unknown;

const TRUE = /^(true|t|yes|y|on|1)$/i;
const FALSE = /^(false|f|no|n|off|0)$/i;
/** As in 2026/1/31 8:05. With the year first, the month comes next everywhere. */
const YEAR_FIRST = /^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:$|[ T](\d\d?))/;
const TIME_OF_DAY = /^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?$/;

/** A column's own `format` takes the place of the node's. */
export function columnTimeOptions(
  { timezone, formats }: TimeOptions,
  format: string | undefined,
): TimeOptions {
  return { timezone, formats: format === undefined ? formats : { timestamp: format } };
}

function asIso(_: string, year: string, month: string, day: string, hour: string | undefined): string {
  const date = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`;
  return hour === undefined ? date : `${date}T${hour.padStart(2, '0')}`;
}

export function parseInstant(text: string, times: TimeOptions): Instant {
  const respelt = (): string => text.replace(YEAR_FIRST, asIso);
  const instant = toInstant(text, times) ?? toInstant(respelt(), times);
  if (instant) return instant;
  if (parseTime(text, times.formats) ?? parseTime(respelt(), times.formats))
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

function timestamp(text: string, scale: number, times: TimeOptions): Date | string {
  const instant = parseInstant(text, times);
  if (instant.fraction.length > scale)
    throw new ConversionError(
      `has more than ${scale} digits after the second's point; raise the column's \`scale\``,
    );
  return timestampValue(instant, scale);
}

function date(text: string, { formats }: TimeOptions): string {
  const instant = parseInstant(text, { formats });
  if (instant.seconds % 86_400 !== 0 || instant.fraction)
    throw new ConversionError('has a time of day; use the type timestamp');
  return formatTime(instant, 'yyyy-MM-dd');
}

function time(text: string, { formats }: TimeOptions): string {
  const instant = parseInstant(TIME_OF_DAY.test(text) ? `1970-01-01T${text}` : text, { formats });
  if (instant.seconds < 0 || instant.seconds >= 86_400)
    throw new ConversionError('has a date; use the type timestamp');
  return formatTime(instant, 'HH:mm:ss[.S]');
}

function boolean(text: string): boolean {
  if (!TRUE.test(text) && !FALSE.test(text)) throw new ConversionError('is neither true nor false');
  return TRUE.test(text);
}

function bytes(text: string): Binary {
  const decoded = Buffer.from(text, 'base64');
  if (decoded.toString('base64') !== text) throw new ConversionError('is not base64');
  return new Binary(decoded);
}

function uuid(text: string): UUID {
  if (!/^[\da-f]{32}$/i.test(text.replaceAll('-', ''))) throw new ConversionError('is not a UUID');
  return new UUID(text.replaceAll('-', ''));
}

function json(text: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch {
    throw new ConversionError('is not JSON');
  }
}

export function buildParser(field: Field, times: TimeOptions): Parser {
  const { type } = field;
  switch (type) {
    case 'string':
    case 'any':
      return (text) => text;
    case 'int32':
    case 'int64':
    case 'uint64':
      return (text) => integerValue(parseUnits(text), type);
    case 'double':
      return parseDouble;
    case 'decimal':
      return (text) => parseDecimal(text, field);
    case 'timestamp':
      return (text) => timestamp(text, field.scale ?? 3, times);
    case 'date':
      return (text) => date(text, times);
    case 'time':
      return (text) => time(text, times);
    default:
      return { boolean, bytes, uuid, json }[type];
  }
}

/** What `read` makes of a value in a column's options. One that does not fit refuses the job. */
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
