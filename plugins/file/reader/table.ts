// What the CSV and JSON Lines formats share: a file seen as rows, and how the job's columns get their values from a
// row.
import type { Document } from 'bson';
import { type Field, type FieldType, type Finding, RowError, truncate } from '../../../src/plugin/index.js';
import {
  buildParser,
  columnTimeOptions,
  constantValue,
  type Parser,
} from '../../common/convert/from-text/values.js';
import { fieldOf } from '../../common/convert/from-text/column-options.js';
import { ConversionError } from '../../common/convert/loss.js';
import type { Column, Options } from './options.js';

/** One row of a file, not yet converted. */
export interface Row {
  /** The numbers of its first and last lines. */
  line: number;
  lastLine: number;
  text: string;
  /** Converts the row. Throws if it cannot, with a `RowError` if one field is the cause. */
  document(): Document;
}

/** A file whose first lines have been read. */
export interface Table {
  /** Absent if the file does not declare its fields. */
  schema?: Field[];
  /** Set if the file has no rows and no header. */
  isEmpty?: boolean;
  findings?: Finding[];
  /** Reads the rows after line `after`, in small groups. `after` must be 0 or the last line of a row. */
  rows(after: number): AsyncIterable<Row[]>;
}

/**
 * Gives the function that makes a document of a parsed row. It has the `columns`, and also the `needed` fields that
 * they leave out. `readerFor` is asked for each column that is not a constant.
 */
export function documentBuilder<Source>(
  columns: readonly Column[],
  needed: readonly string[],
  defaultType: FieldType,
  options: Options,
  readerFor: (column: Column, field: Field) => (source: Source) => unknown,
): (source: Source) => Document {
  const extras = [...new Set(needed)].filter((field) => !columns.some(({ name }) => name === field));
  const readers = [...columns, ...extras.map((name): Column => ({ name }))].map((column) => {
    const field = fieldOf(column, defaultType);
    if (column.value === undefined) return { name: field.name, read: readerFor(column, field) };
    const value = constantValue(field, column.value, buildParser(field, columnTimeOptions(options, column)));
    return { name: field.name, read: () => value };
  });
  return (source) => {
    // The object has no prototype, so that even `__proto__` is an ordinary field.
    const document = Object.create(null) as Document;
    for (const { name, read } of readers) document[name] = read(source);
    return document;
  };
}

/** Parses a value's text, after `normalize`. A value that does not fit rejects its row. */
export function textParser(
  column: Column,
  field: Field,
  options: Options,
  normalize = (text: string): string => text,
): Parser {
  const parse = buildParser(field, columnTimeOptions(options, column));
  if (field.type === 'string' || field.type === 'any') return parse;
  return (given) => {
    const text = given.trim();
    if (text === '' && options.emptyAsNull) return null;
    return orReject(field, given, () => parse(normalize(text)));
  };
}

/**
 * Calls `convert`, and turns its `ConversionError` into a rejected row. That error's message must continue a sentence
 * that starts with `text`.
 */
export function orReject<Value>(
  { name, type }: { name: string; type: string },
  text: string,
  convert: () => Value,
): Value {
  try {
    return convert();
  } catch (error) {
    if (!(error instanceof ConversionError)) throw error;
    const diagnosis = { kind: 'misfit', valueType: 'string', wantedType: type } as const;
    throw new RowError(name, `${JSON.stringify(truncate(text))} ${error.message}`, diagnosis);
  }
}
