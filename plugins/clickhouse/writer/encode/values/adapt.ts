// Values that are respelt before their column's encoder sees them. Most columns need none of this.
import { isSafeNumber, parse } from 'lossless-json';
import { Batch } from '../../../../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../../../../common/bson/view.js';
import { ConversionError } from '../../../../common/convert/loss.js';
import { formatValue, keepsTime } from '../../../../common/bson/value-text.js';
import { parseTime, timestampValue, toInstant } from '../../../../common/time/times.js';
import type { ColumnType } from '../../../sql/types.js';
import type { FieldColumn } from '../../layout.js';
import type { Encode, Rules } from '../encode.js';
import { exactSeconds } from './times.js';

/** Gives what stands for the value, or undefined to leave it as it is. */
type Adapter = (source: BsonView, type: Type, at: number) => unknown;

/** Whether the column's text values are times. No other value of a type that the column takes as it is gets respelt. */
export function isTimeText({ fieldType }: FieldColumn): boolean {
  return fieldType === 'timestamp' || fieldType === 'date' || fieldType === 'time';
}

function timeFromText({ formats, timezone }: FieldColumn, columnZone: string | undefined): Adapter {
  // Patterns are slow, and only one with the day before the month reads ISO 8601 in another way.
  const mayMisread = Object.values(formats!)
    .flat()
    .some((format) => /^y+-d/.test(format));
  return (source, type, at) => {
    if (type !== Type.String || (!mayMisread && parseTime(source.string(at)))) return undefined;
    const instant = toInstant(source.string(at), { formats, timezone: timezone ?? columnZone });
    return instant && timestampValue(instant, 9);
  };
}

function timeAsText(column: FieldColumn, rules: Rules): Adapter {
  const { fieldType } = column;
  const isTyped = isTimeText(column);
  return (source, type, at) => {
    if (type !== Type.Date && !(type === Type.String && isTyped)) return undefined;
    const value = type === Type.Date ? new Date(source.int64(at)) : source.string(at);
    const text = formatValue(value, fieldType && { type: fieldType }, column)!;
    if (!keepsTime(value, text, fieldType, column)) rules.count('shortened by its format');
    return text;
  };
}

/** As a Date does, a finer time stands for its milliseconds. */
const timeAsNumber: Adapter = (source, type, at) => {
  const instant = type === Type.String ? toInstant(source.string(at)) : undefined;
  if (!instant) return undefined;
  const { digits, exponent } = exactSeconds(instant);
  return `${digits}e${exponent + 3}`;
};

/** A number that a double would round stays text, which numeric columns take exactly. */
const fromJson: Adapter = (source, type, at) => {
  if (type !== Type.String) return undefined;
  try {
    return (
      parse(source.string(at), null, (digits) => (isSafeNumber(digits) ? Number(digits) : digits)) ??
      undefined
    );
  } catch {
    throw new ConversionError('it is not JSON');
  }
};

function adapterFor(column: FieldColumn, type: ColumnType, rules: Rules): Adapter | undefined {
  const { formats, fieldType } = column;
  switch (type.kind) {
    case 'nullable':
      return adapterFor(column, type.inner, rules);
    case 'date':
    case 'dateTime':
      if (fieldType === 'timestamp' || fieldType === 'date') return undefined;
      return formats && timeFromText(column, type.kind === 'dateTime' ? type.timezone : undefined);
    case 'string':
    case 'fixedString':
      return formats && fieldType !== 'string' ? timeAsText(column, rules) : undefined;
    case 'integer':
    case 'decimal':
    case 'float':
      return fieldType === 'timestamp' ? timeAsNumber : undefined;
    case 'array':
    case 'map':
    case 'tuple':
      return fieldType && fromJson;
    default:
      return undefined;
  }
}

/** `encode` itself, if the column respells nothing. */
export function adapted(encode: Encode, column: FieldColumn, columnType: ColumnType, rules: Rules): Encode {
  const adapter = adapterFor(column, columnType, rules);
  if (!adapter) return encode;
  return (out, source, type, at) => {
    const value = adapter(source, type, at);
    if (value === undefined) {
      encode(out, source, type, at);
      return;
    }
    const field = new Walker(new BsonView(Batch.from([{ value }]).bytes), 0);
    field.next();
    encode(out, field.source, field.type, field.at);
  };
}
