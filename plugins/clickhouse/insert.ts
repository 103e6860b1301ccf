import { randomUUID } from 'node:crypto';
import { Output } from '../shared/output.js';
import { type Encoded, textValue } from './encode/row-encoder.js';
import type { Layout, LayoutColumn } from './layout.js';
import type { Server } from './server.js';

/** With names and types, the server refuses rows that were encoded for a column that has since been altered. */
function header(columns: readonly LayoutColumn[]): Buffer {
  const out = new Output();
  out.varint(columns.length);
  for (const { name } of columns) out.append(textValue(name));
  for (const { type } of columns) out.append(textValue(type));
  return out.written;
}

/** Rejected rows take no bytes, so the usual insert is one piece of the encoder's buffer, with no copy. */
function body({ bytes, starts }: Encoded, rows: readonly number[]): Buffer {
  const pieces: [start: number, end: number][] = [];
  for (const row of rows) {
    const last = pieces.at(-1);
    if (last && last[1] === starts[row]) last[1] = starts[row + 1]!;
    else pieces.push([starts[row]!, starts[row + 1]!]);
  }
  const parts = pieces.map(([start, end]) => bytes.subarray(start, end));
  return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
}

/** Resolves when the server has stored the rows. */
export async function insert(
  server: Server,
  layout: Layout,
  encoded: Encoded,
  columns: readonly LayoutColumn[],
  rows: readonly number[],
): Promise<void> {
  await server.send(`INSERT INTO ${layout.target} FORMAT RowBinaryWithNamesAndTypes`, {
    body: [header(columns), body(encoded, rows)],
    // With no token, or one used before, the server would silently drop a deliberate re-send.
    settings: { ...layout.settings, insert_deduplication_token: randomUUID() },
  });
}
