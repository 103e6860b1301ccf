import { Readable } from 'node:stream';
import { fieldOf } from '../../common/convert/from-text/column-options.js';
import { formatByName } from '../../common/text-rows/dialect.js';
import type { SizedFile } from '../bytes.js';
import { headOf } from './csv/header.js';
import { csvTable } from './csv/table.js';
import { jsonlTable } from './jsonl/table.js';
import { firstLines } from './lines.js';
import type { Options } from './options.js';
import type { Table } from './table.js';

/** Refuses a file that does not go with the options. The `needs` come even if `columns` leaves them out. */
export async function openTable(
  file: SizedFile,
  options: Options,
  needs: readonly string[] = [],
): Promise<Table> {
  const format = options.format ?? formatByName(file.name);
  const needed = [...options.key, ...needs];
  const lines = await firstLines(file, options);
  if (format === 'jsonl') return jsonlTable(file, options, needed, lines[0]);
  const head = await headOf(file, options, lines, format === 'tsv' ? '\t' : ',');
  if (head) return csvTable(file, options, needed, head);
  return {
    schema: options.columns?.map((column) => fieldOf(column, 'string')),
    isEmpty: true,
    findings: [],
    rows: () => Readable.from([]),
  };
}
