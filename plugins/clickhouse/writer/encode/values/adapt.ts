// An adapter replaces a value before the column's encoder sees it, as `formats` or the stream's schema ask.
// Most columns have none.
import { isSafeNumber, parse } from 'lossless-json';
import { encodeValue } from '../../../../common/bson/elements.js';
import { convertToText } from '../../../../common/bson/value-text.js';
import { type BsonView, Type } from '../../../../common/bson/view.js';
import { epochTime } from '../../../../common/convert/exact-number.js';
import { ConversionError } from '../../../../common/convert/loss.js';
import { isTimeType, parseTime, timestampValue, toInstant } from '../../../../common/time/times.js';
import {
  type ColumnType,
  isComposite,
  isNumber,
  isText,
  isTime,
  parseType,
  withoutNullable,
} from '../../../sql/types.js';
import type { FieldColumn } from '../../layout.js';
import type { ColumnPolicy, Encode } from '../encode.js';

/** Returns the replacement, or undefined to leave the value as it is. */
type Adapter = (source: BsonView, type: Type, at: number) => unknown;

function timeFromText({ formats, timezone }: FieldColumn, columnZone: string | undefined): Adapter {
  // Patterns are slow, so ISO 8601 text skips them. Only a pattern such as yyyy-dd-MM would read it differently.
  const mayMisread = Object.values(formats!)
    .flat()
    .some((format) => /^y+-d/.test(format));
  return (source, type, at) => {
    if (type !== Type.String || (!mayMisread && parseTime(source.string(at)))) return undefined;
    const instant = toInstant(source.string(at), { formats, timezone: timezone ?? columnZone });
    return instant && timestampValue(instant, 9);
  };
}

function timeAsText(column: FieldColumn, policy: ColumnPolicy): Adapter {
  const { fieldType } = column;
  const isTyped = isTimeType(fieldType);
  return (source, type, at) => {
    if (type !== Type.Date && !(type === Type.String && isTyped)) return undefined;
    const value = type === Type.Date ? new Date(source.int64(at)) : source.string(at);
    return convertToText(value, fieldType, column, policy);
  };
}

/** A time that is finer than a Date is text. As a number, it stands for its milliseconds too. */
const timeAsNumber: Adapter = (source, type, at) => {
  const instant = type === Type.String ? toInstant(source.string(at)) : undefined;
  if (!instant) return undefined;
  const { digits, exponent } = epochTime(instant, 3);
  return `${digits}e${exponent}`;
};

/** A number that a double would round stays text, which numeric columns take exactly. */
const fromJson: Adapter = (source, type, at) => {
  if (type !== Type.String) return undefined;
  try {
    const toNumber = (digits: string): unknown => (isSafeNumber(digits) ? Number(digits) : digits);
    return parse(source.string(at), null, toNumber) ?? undefined;
  } catch {
    throw new ConversionError('it is not JSON');
  }
};

function adapterFor(column: FieldColumn, type: ColumnType, policy: ColumnPolicy): Adapter | undefined {
  const { formats, fieldType } = column;
  if (isTime(type)) {
    if (fieldType === 'timestamp' || fieldType === 'date') return undefined;
    return formats && timeFromText(column, type.kind === 'dateTime' ? type.timezone : undefined);
  }
  if (isText(type) && formats && fieldType !== 'string') return timeAsText(column, policy);
  if (isNumber(type) && fieldType === 'timestamp') return timeAsNumber;
  return isComposite(type) && fieldType ? fromJson : undefined;
}

/** Returns `encode` itself if the column needs no adapter. */
export function withAdapter(encode: Encode, column: FieldColumn, policy: ColumnPolicy): Encode {
  const adapter = adapterFor(column, withoutNullable(parseType(column.type)), policy);
  if (!adapter) return encode;
  return (out, source, type, at) => {
    const value = adapter(source, type, at);
    if (value !== undefined) ({ source, type, at } = encodeValue(value));
    encode(out, source, type, at);
  };
}
