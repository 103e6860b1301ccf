// One BSON value as the text of a cell.
import { isUtf8 } from 'node:buffer';
import { Binary, deserialize } from 'bson';
import { RowError } from '../../../src/plugin/index.js';
import { type BsonView, Type } from '../bson/view.js';
import { buildDocument } from '../bson/elements.js';
import { writeJson } from '../bson/extended-json.js';
import { YEAR_0, YEAR_10000 } from '../time/iso-time.js';
import { Output } from '../bson/output.js';
import type { TimeOptions } from '../time/times.js';
import { formatValue, keepsTime } from '../bson/value-text.js';
import type { Column } from './columns.js';
import type { Value } from './fields.js';
import type { FormatOptions } from './options.js';

const scratch = new Output();

function strictText(bytes: Buffer, field: string | null): string {
  if (!isUtf8(bytes)) throw new RowError(field, 'its text is not valid UTF-8');
  return bytes.toString();
}

/** Straight from the bytes, since some values, such as a date beyond JavaScript's, do not survive as objects. */
export function jsonAt(
  source: BsonView,
  { type, at }: Pick<Value, 'type' | 'at'>,
  field: string | null,
): string {
  scratch.length = 0;
  writeJson(scratch, source, type, at);
  return strictText(scratch.written, field);
}

function valueOf(source: BsonView, value: Value, field: string): unknown {
  const { type, at, end } = value;
  switch (type) {
    case Type.Null:
      return null;
    case Type.String:
      return strictText(source.bytes.subarray(at + 4, end - 1), field);
    case Type.Int32:
      return source.view.getInt32(at, true);
    case Type.Int64:
      return source.view.getBigInt64(at, true);
    case Type.Date: {
      const time = source.int64(at);
      return time >= YEAR_0 && time < YEAR_10000 ? new Date(time) : jsonAt(source, value, field);
    }
    case Type.Bool:
    case Type.Double:
    case Type.Decimal128:
    case Type.ObjectId:
    case Type.Binary: {
      const element = [Buffer.of(type, 0x76, 0), source.bytes.subarray(at, end)];
      return deserialize(buildDocument(element), { promoteValues: false }).v;
    }
    default:
      return jsonAt(source, value, field);
  }
}

/** Null for null and for no value. `note` is told of what the text loses. */
export function cellAt(
  source: BsonView,
  found: Value | undefined,
  column: Column,
  options: TimeOptions & Pick<FormatOptions, 'bytes'>,
  note: (what: string) => void,
): string | null {
  const value = found && valueOf(source, found, column.name);
  if (options.bytes === 'text' && value instanceof Binary && value.sub_type !== Binary.SUBTYPE_UUID)
    return strictText(Buffer.from(value.value()), column.name);
  const text = formatValue(value, column, options);
  if (text !== null && !keepsTime(value, text, column.type, options))
    note(`${column.name}: shortened by its format`);
  return text;
}
