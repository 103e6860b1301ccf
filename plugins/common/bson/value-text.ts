// Looks at the values of `batch.row()`, and formats them as text.
import { Binary, DBRef, Decimal128, type Document, Double, Int32, Long, ObjectId, Timestamp } from 'bson';
import { type FieldType, RowError } from '../../../src/plugin/index.js';
import type { LossPolicy } from '../convert/loss.js';
import { formatTime, isTimeType, parseTimeField, type TimeOptions, toInstant } from '../time/times.js';
import { encodeValue } from './elements.js';
import { jsonText } from './extended-json.js';
import { isPlain } from './plain-names.js';
import { TYPE_ALIASES } from './view.js';

export function isNumber(value: unknown): value is Int32 | Double | Long | Decimal128 {
  const isLong = value instanceof Long && !(value instanceof Timestamp);
  return isLong || value instanceof Int32 || value instanceof Double || value instanceof Decimal128;
}

export const isUuid = (value: unknown): boolean =>
  value instanceof Binary && value.sub_type === Binary.SUBTYPE_UUID && value.length() === 16;

/** The value at a dotted path. A top-level field with dots in its name takes precedence. */
export function valueAt(document: Document, path: string): unknown {
  if (Object.hasOwn(document, path)) return document[path];
  let value: unknown = document;
  for (const name of path.split('.')) {
    // The library makes a class of any document with `$ref` and `$id`.
    if (value instanceof DBRef) value = value.toJSON();
    const isContainer = isPlain(value) || (Array.isArray(value) && name !== 'length');
    value = isContainer && Object.hasOwn(value as object, name) ? (value as Document)[name] : undefined;
  }
  return value;
}

/** The name that MongoDB's `$type` has for the value's type. */
export function bsonTypeName(value: unknown): string {
  return TYPE_ALIASES[encodeValue(value).type];
}

/** Extended JSON, relaxed wherever that loses nothing. */
export function formatJson(value: unknown): string {
  const field = encodeValue(value);
  return jsonText(field.source, field.type, field.at);
}

/** Rewrites the text of a time field in the job's format. Only a timestamp has a zone. */
function reformatTime(text: string, type: FieldType | undefined, options: TimeOptions): string {
  const { timezone, formats = {} } = options;
  if (!isTimeType(type) || (type !== 'timestamp' && !formats[type])) return text;
  const instant = parseTimeField(text, type);
  return instant ? formatTime(instant, formats[type], type === 'timestamp' ? timezone : 'UTC') : text;
}

/**
 * Formats a value without loss, unless one of `formats` leaves out part of a time. Null and undefined give null.
 * Throws a `RowError` for a date that JavaScript cannot hold.
 */
export function formatValue(value: unknown, type?: FieldType, options: TimeOptions = {}): string | null {
  if (value == null) return null;
  if (typeof value === 'string') return reformatTime(value, type, options);
  if (value instanceof Date) {
    const instant = toInstant(value);
    if (!instant) throw new RowError(null, 'the date is more than 270,000 years from 1970');
    return formatTime(instant, options.formats?.timestamp, options.timezone);
  }
  if (value instanceof Double) return Object.is(value.value, -0) ? '-0' : String(value.value);
  if (value instanceof Binary) return isUuid(value) ? value.toUUID().toString() : value.toString('base64');
  const isScalar = typeof value !== 'object' || isNumber(value) || value instanceof ObjectId;
  return isScalar ? (value as { toString(): string }).toString() : formatJson(value);
}

/** Whether the formatted text is read back as the same time. True for other values. */
function keepsTime(value: unknown, text: string, type: FieldType | undefined, options: TimeOptions): boolean {
  const { timezone, formats = {} } = options;
  const kind = value instanceof Date ? 'timestamp' : type;
  if (!isTimeType(kind) || !formats[kind]) return true;
  const was = value instanceof Date ? toInstant(value) : parseTimeField(value as string, kind);
  const zone = kind === 'timestamp' ? timezone : 'UTC';
  const is = toInstant(text, { timezone: zone, formats: { timestamp: formats[kind] } });
  return !was || (was.seconds === is?.seconds && was.fraction === is.fraction);
}

/** Like `formatValue`, but counts a time that its format shortens. */
export function convertToText(
  value: unknown,
  type: FieldType | undefined,
  options: TimeOptions,
  policy: LossPolicy,
): string | null {
  const text = formatValue(value, type, options);
  if (text !== null && !keepsTime(value, text, type, options)) policy.count('shortened by its format');
  return text;
}
