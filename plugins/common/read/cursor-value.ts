// Converts between cursor values and BSON.
import { EJSON } from 'bson';
import { type CursorType, type CursorValue, rank, type Rank } from '../../../src/plugin/index.js';
import { formatDecimal } from '../bson/decimal.js';
import { Type, TYPE_ALIASES, type Walker } from '../bson/view.js';

/** The field under the walker as a cursor value, if it is one of the given type. */
export function cursorValue(field: Walker, type: CursorType): CursorValue | undefined {
  if (TYPE_ALIASES[field.type] !== type) return undefined;
  const { source, at } = field;
  const { bytes, view } = source;
  switch (field.type) {
    case Type.Date:
      return { $date: { $numberLong: String(view.getBigInt64(at, true)) } };
    case Type.Timestamp:
      return { $timestamp: { t: view.getUint32(at + 4, true), i: view.getUint32(at, true) } };
    case Type.ObjectId:
      return { $oid: bytes.toString('hex', at, at + 12) };
    case Type.Int32:
      return { $numberInt: String(view.getInt32(at, true)) };
    case Type.Int64:
      return { $numberLong: String(view.getBigInt64(at, true)) };
    case Type.Double:
      return { $numberDouble: String(view.getFloat64(at, true)) };
    case Type.Decimal128:
      return { $numberDecimal: formatDecimal(source, at) };
    default:
      return source.string(at);
  }
}

/** The same as `rank(cursorValue(…))`. It makes no object for a date, which is the commonest cursor. */
export function cursorRank(field: Walker, type: CursorType): Rank | undefined {
  if (type === 'date') return field.type === Type.Date ? field.source.int64(field.at) : undefined;
  const value = cursorValue(field, type);
  return value === undefined ? undefined : rank(value);
}

/** A cursor value as the BSON value that it stands for. */
export function toBson(value: CursorValue): unknown {
  return (EJSON.deserialize({ value }, { relaxed: false }) as { value: unknown }).value;
}
