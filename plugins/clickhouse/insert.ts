import { randomUUID } from 'node:crypto';
import { Output } from '../shared/output.js';
import { type Encoded, type RowGroup, textValue } from './encode/row-encoder.js';
import type { Layout } from './layout.js';
import { writeNative } from './native.js';
import type { Server } from './server.js';

/** Above this many bytes in a value, on average, the server reads rows as fast as columns. */
const NATIVE_UP_TO = 100;

/**
 * Sends encoded rows. Both formats name each column's type, so the server refuses rows that were encoded for a
 * column that has since been altered.
 */
export class Inserter {
  private readonly block = new Output();

  constructor(private readonly server: Server) {}

  /** Resolves when the server has stored the rows. */
  async insert(layout: Layout, encoded: Encoded, group: RowGroup): Promise<void> {
    const block = this.nativeBlock(encoded, group);
    await this.server.send(
      `INSERT INTO ${layout.target} FORMAT ${block ? 'Native' : 'RowBinaryWithNamesAndTypes'}`,
      {
        body: block ? [block] : [header(group), rowsOf(encoded, group)],
        // With no token, or one used before, the server would silently drop a deliberate re-send.
        settings: { ...layout.settings, insert_deduplication_token: randomUUID() },
      },
    );
  }

  private nativeBlock({ bytes, starts }: Encoded, { columns, rows }: RowGroup): Buffer | undefined {
    if (bytes.length > NATIVE_UP_TO * columns.length * starts.length) return undefined;
    const chosen = new Uint32Array(rows.length);
    for (let i = 0; i < rows.length; i++) chosen[i] = starts[rows[i]!]!;
    this.block.length = 0;
    return writeNative(this.block, columns, bytes, chosen) ? this.block.written : undefined;
  }
}

function header({ columns }: RowGroup): Buffer {
  const out = new Output();
  out.varint(columns.length);
  for (const { name } of columns) out.append(textValue(name));
  for (const { type } of columns) out.append(textValue(type));
  return out.written;
}

/** Rejected rows take no bytes, so the usual insert is one piece of the encoder's buffer, with no copy. */
function rowsOf({ bytes, starts }: Encoded, { rows }: RowGroup): Buffer {
  const pieces: [start: number, end: number][] = [];
  for (const row of rows) {
    const last = pieces.at(-1);
    if (last && last[1] === starts[row]) last[1] = starts[row + 1]!;
    else pieces.push([starts[row]!, starts[row + 1]!]);
  }
  const parts = pieces.map(([start, end]) => bytes.subarray(start, end));
  return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
}
