// What the CSV and JSON Lines formats share: a file seen as rows, and how the job's columns get their values from a
// row.
import type { Document } from 'bson';
import { type Field, type Finding, RowError, truncate } from '../../../src/plugin/index.js';
import {
  buildParser,
  columnTimeOptions,
  constantValue,
  type Parser,
} from '../../common/convert/from-text/values.js';
import { ConversionError } from '../../common/convert/loss.js';
import type { Column, Options } from './options.js';

/** One row of a file, not yet converted. */
export interface Row {
  /** The numbers of its first and last lines. */
  line: number;
  lastLine: number;
  text: string;
  /** Throws if the row cannot be read: a `RowError`, where one field is at fault. */
  document(): Document;
}

/** One file in its format, after a look at its first lines. */
export interface Table {
  /** Absent if the file does not tell. */
  schema?: Field[];
  /** Set if it has not even a header. */
  isEmpty?: boolean;
  findings: Finding[];
  /** The rows after that line, which must be 0 or a row's last, in small groups. */
  rows(after: number): AsyncIterable<Row[]>;
}

export interface Picker<Source> {
  name: string;
  pick(source: Source): unknown;
}

/** The columns, and those of `needed` that they leave out. */
export function withExtras(columns: readonly Column[], needed: readonly string[]): Column[] {
  const extras = [...new Set(needed)].filter((field) => !columns.some(({ name }) => name === field));
  return [...columns, ...extras.map((name) => ({ name }))];
}

export function constantPicker(column: Column, field: Field, options: Options): Picker<unknown> | undefined {
  if (column.value === undefined) return undefined;
  const value = constantValue(
    field,
    column.value,
    buildParser(field, columnTimeOptions(options, column.format)),
  );
  return { name: field.name, pick: () => value };
}

/** Parses a value's text, after `normalize`. A value that does not fit rejects its row. */
export function textParser(
  column: Column,
  field: Field,
  options: Options,
  normalize = (text: string): string => text,
): Parser {
  const parse = buildParser(field, columnTimeOptions(options, column.format));
  if (field.type === 'string' || field.type === 'any') return parse;
  return (given) => {
    const text = given.trim();
    if (text === '' && options.emptyAsNull) return null;
    return orReject(field, given, () => parse(normalize(text)));
  };
}

/** Here a `Misfit`'s message continues a sentence that starts with the text. */
export function orReject<Value>(
  { name, type }: { name: string; type: string },
  text: string,
  convert: () => Value,
): Value {
  try {
    return convert();
  } catch (error) {
    if (!(error instanceof ConversionError)) throw error;
    throw new RowError(name, `${JSON.stringify(truncate(text))} ${error.message}`, {
      kind: 'misfit',
      valueType: 'string',
      wantedType: type,
    });
  }
}

export function documentFrom<Source>(source: Source, pickers: readonly Picker<Source>[]): Document {
  // Without a prototype, so that any name is a field's.
  const document = Object.create(null) as Document;
  for (const picker of pickers) document[picker.name] = picker.pick(source);
  return document;
}
