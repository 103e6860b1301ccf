import { type Batch, type Rejection, RowError, type WriteResult } from '../../../src/plugin/index.js';
import { BsonView, Type } from '../bson/view.js';
import { countConversions } from '../convert/loss.js';
import { toRejection } from '../write/rejection.js';
import { formatCell, readJson, valueFinder } from './cells.js';
import type { Columns } from './columns.js';
import { checkEncoding, lineFormatter } from './lines.js';
import type { FormatOptions } from './options.js';

const NO_COLUMN = 'it has no column; list the fields to write in `columns`, or use the format jsonl';

/** Makes the line of one document, and adds to `conversions` what was done to its values. */
type EncodeLine = (offset: number, conversions: string[]) => string;

function jsonLines(source: BsonView, { list: columns }: Columns, options: FormatOptions): EncodeLine {
  const json = (value: { type: Type; at: number }, field: string | null): string => {
    const text = readJson(source, value, field);
    checkEncoding(text, field, options);
    return text;
  };
  if (!columns) return (at) => json({ type: Type.Document, at }, null) + options.newline;
  const find = valueFinder(source, columns);
  const labels = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  return (offset) => {
    const fields = find(offset).values.flatMap((value, index) => {
      if (!value) return [];
      const { name } = columns[index]!;
      checkEncoding(name, name, options);
      return labels[index]! + json(value, name);
    });
    return `{${fields.join(',')}}${options.newline}`;
  };
}

function delimitedLines(source: BsonView, { list, areSampled }: Columns, options: FormatOptions): EncodeLine {
  const columns = list ?? [];
  const find = valueFinder(source, columns);
  const formatLine = lineFormatter(options, columns);
  return (offset, conversions) => {
    const { values, extra } = find(offset);
    if (areSampled && extra !== undefined) throw new RowError(extra, NO_COLUMN, { kind: 'no-column' });
    const cells = values.map((value, index) => {
      const column = columns[index]!;
      const count = (what: string): void => void conversions.push(`${column.name}: ${what}`);
      const cell = formatCell(source, value, column, options, { count });
      if (options.format === 'text' && cell === (options.nullText ?? '')) count('written like null');
      return cell;
    });
    return formatLine(cells);
  };
}

/** The lines of the rows that can be written, and the rejections of the others. */
export function encodeRows(
  batch: Batch,
  columns: Columns,
  options: FormatOptions,
): { text: string; result: WriteResult } {
  const start = performance.now();
  const source = new BsonView(batch.bytes);
  const encodeLine = (options.format === 'jsonl' ? jsonLines : delimitedLines)(source, columns, options);
  const lines: string[] = [];
  const rejections: Rejection[] = [];
  const converted: Record<string, number> = {};
  batch.offsets.forEach((offset, row) => {
    const conversions: string[] = [];
    try {
      lines.push(encodeLine(offset, conversions));
      countConversions(converted, conversions);
    } catch (error) {
      rejections.push({ row, ...toRejection(error) });
    }
  });
  return { text: lines.join(''), result: { rejections, converted, encodeTime: performance.now() - start } };
}
