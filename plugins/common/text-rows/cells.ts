// Finds a row's values in its BSON, and formats each as the text of a cell.
import { isUtf8 } from 'node:buffer';
import { Binary } from 'bson';
import { RowError } from '../../../src/plugin/index.js';
import { decodeValue } from '../bson/elements.js';
import { writeJson } from '../bson/extended-json.js';
import { Output } from '../bson/output.js';
import { convertToText } from '../bson/value-text.js';
import { type BsonView, encodePath, Type, Walker } from '../bson/view.js';
import type { LossPolicy } from '../convert/loss.js';
import { hasFourDigitYear } from '../time/iso-time.js';

import type { Column } from './columns.js';
import type { FormatOptions } from './options.js';

/** A value's type, and where it starts and ends. */
type Value = Pick<Walker, 'type' | 'at' | 'end'>;
type FoundValues = { values: (Value | undefined)[]; extra?: string };

/**
 * Returns a function that finds each column's value in the document at an offset. `extra` is the first field that has
 * no column. A top-level field with dots in its name takes precedence over a path.
 */
export function valueFinder(source: BsonView, columns: readonly Column[]): (offset: number) => FoundValues {
  const field = new Walker(source);
  const names = new Set(columns.map(({ name }) => name));
  const paths = columns.map(({ name }) => (name.includes('.') ? encodePath(...name.split('.')) : undefined));
  const current = (): Value => ({ type: field.type, at: field.at, end: field.end });
  return (offset) => {
    const found = new Map<string, Value>();
    let extra: string | undefined;
    field.enter(offset);
    while (field.next()) {
      const { name } = field;
      if (names.has(name)) found.set(name, current());
      else extra ??= name;
    }
    const values = columns.map(({ name }, index) => {
      const path = paths[index];
      return found.get(name) ?? (path && field.find(offset, path) ? current() : undefined);
    });
    return { values, extra };
  };
}

const scratch = new Output();

function decodeUtf8(bytes: Buffer, field: string | null): string {
  if (!isUtf8(bytes)) throw new RowError(field, 'its text is not valid UTF-8');
  return bytes.toString();
}

/** Works on the bytes, because decoding would change some values, such as a date beyond JavaScript's range. */
export function readJson(source: BsonView, value: Omit<Value, 'end'>, field: string | null): string {
  scratch.length = 0;
  writeJson(scratch, source, value.type, value.at);
  return decodeUtf8(scratch.written, field);
}

function readValue(source: BsonView, value: Value, field: string): unknown {
  const { type, at, end } = value;
  switch (type) {
    case Type.Null:
      return null;
    case Type.String:
      return decodeUtf8(source.bytes.subarray(at + 4, end - 1), field);
    case Type.Int32:
      return source.view.getInt32(at, true);
    case Type.Int64:
      return source.view.getBigInt64(at, true);
    case Type.Date: {
      const time = source.int64(at);
      return hasFourDigitYear(time) ? new Date(time) : readJson(source, value, field);
    }
    case Type.Bool:
    case Type.Double:
    case Type.Decimal128:
    case Type.ObjectId:
    case Type.Binary:
      return decodeValue(type, source.bytes.subarray(at, end));
    default:
      return readJson(source, value, field);
  }
}

/** Returns null for a value that is null or missing. */
export function formatCell(
  source: BsonView,
  found: Value | undefined,
  column: Column,
  options: FormatOptions,
  policy: LossPolicy,
): string | null {
  const value = found && readValue(source, found, column.name);
  if (options.bytes === 'text' && value instanceof Binary && value.sub_type !== Binary.SUBTYPE_UUID)
    return decodeUtf8(Buffer.from(value.value()), column.name);
  return convertToText(value, column.type, options, policy);
}
