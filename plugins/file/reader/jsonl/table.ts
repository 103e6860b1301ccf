// Turns the lines of a JSON Lines file into documents.
import type { Document } from 'bson';
import { LosslessNumber, parse } from 'lossless-json';
import { type Field, RowError, SyncError } from '../../../../src/plugin/index.js';
import { fieldOf } from '../../../common/convert/from-text/column-options.js';
import { isPlain } from '../../../common/bson/plain-names.js';
import { formatValue, valueAt } from '../../../common/bson/value-text.js';
import type { SizedFile } from '../../bytes.js';
import { documentBuilder, type Table, textParser } from '../table.js';
import { checkFirstRow, type Line, readLineBlocks } from '../lines.js';
import type { Column, Options } from '../options.js';
import { toBsonValue, jsonText } from './values.js';

/** Throws for a name or a text that the parser would drop, or that BSON would change. */
function checkText(name: string, value: unknown): unknown {
  if (name === '__proto__') throw new Error('a field is named __proto__');
  if (/\p{Cs}/u.test(name) || (typeof value === 'string' && /\p{Cs}/u.test(value)))
    throw new Error('it holds half of a surrogate pair');
  return value;
}

function parseLine(text: string): Document {
  let parsed: unknown;
  try {
    parsed = parse(text);
    if (/__proto__|\\u(d[89a-f]|00[5-7])/i.test(text)) JSON.parse(text, checkText);
  } catch (error) {
    const why = error instanceof RangeError ? 'it is nested too deeply' : (error as Error).message;
    throw new RowError(null, `the line cannot be read as JSON: ${why}`);
  }
  if (!isPlain(parsed)) throw new RowError(null, 'the line is not a JSON object');
  return parsed;
}

function fieldReader(column: Column, field: Field, options: Options): (source: Document) => unknown {
  const { name, from = name } = column;
  if (column.index !== undefined)
    throw SyncError.refused(
      `The column ${name} has an \`index\`, but the fields of JSON have no order.`,
      'Use `from`.',
    );

  const parseText = textParser(column, field, options);
  return (source) => {
    const value = valueAt(source, from) ?? null;
    if (value === null || field.type === 'any') return toBsonValue(value, name, 1);
    if (field.type === 'json' || value instanceof LosslessNumber) return parseText(jsonText(value));
    return parseText(formatValue(toBsonValue(value, name, 1)) ?? '');
  };
}

/** `top` is the file's first line. */
export function jsonlTable(
  file: SizedFile,
  options: Options,
  needed: string[],
  top: Line | undefined,
): Table {
  if (top) checkFirstRow(file.name, top.number, top.text);
  if (top && /^\s*(\[|\{\s*$)/.test(top.text))
    throw SyncError.refused(
      `${file.name} is a JSON array or indented JSON, and not one object on each line.`,
      "Convert it with `jq -c '.[]'`, or `jq -c .` if it is no array.",
    );
  const { columns } = options;
  const buildDocument = columns
    ? documentBuilder(columns, needed, 'any', options, (column, field) => fieldReader(column, field, options))
    : (parsed: Document) => toBsonValue(parsed, '') as Document;
  return {
    schema: columns?.map((column) => fieldOf(column, 'any')),
    isEmpty: !top,

    async *rows(after) {
      const skip = Math.max(after, options.skipLines);
      for await (const { first, lines } of readLineBlocks(file, options, skip)) {
        yield lines.flatMap((whole, index) => {
          const line = first + index;
          // `trim` also removes the byte order mark in the middle of files that were concatenated.
          const text = whole.trim();
          return text ? [{ line, lastLine: line, text, document: () => buildDocument(parseLine(text)) }] : [];
        });
      }
    },
  };
}
