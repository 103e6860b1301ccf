// Documents as a table that goes with one query, so that the server sees them just as it would store them.
import type { Batch, Rejection } from '../../../src/plugin/index.js';
import { PART_BYTES, RowEncoder } from './encode/row-encoder.js';
import { isAboutRows, rejectionFor } from '../client/errors.js';
import type { Layout, LayoutColumn } from './layout.js';
import type { ClickHouseServer } from '../client/server.js';
import { identifier } from '../sql/quote.js';

/** What a query calls the enclosed rows. */
export const ENCLOSED = '_tidemark_rows';

export interface Answer {
  /** The batch's rows that the reply is about, in its order. */
  rows: number[];
  reply: Buffer;
}

/** Given the columns that the rows have, since those left to a DEFAULT are absent. */
export type Query = (columns: readonly LayoutColumn[]) => string;

export class ExternalTable {
  private readonly encoder: RowEncoder;

  constructor(
    private readonly server: ClickHouseServer,
    private readonly layout: Layout,
  ) {
    this.encoder = new RowEncoder(layout);
  }

  /** Runs `query` on the batch, in as many parts as that takes. Calls may overlap. */
  async query(
    batch: Batch,
    query: Query,
    settings = (): Layout['settings'] => ({}),
  ): Promise<{ answers: Answer[]; misfits: Rejection[] }> {
    const answers: Answer[] = [];
    const misfits: Rejection[] = [];
    const send = async (
      rows: number[],
      columns: LayoutColumn[],
      parts = this.encoder.encode(batch.select(rows)).body!,
    ): Promise<void> => {
      const structure = columns.map(({ name, type }) => `${identifier(name)} ${type}`).join(', ');
      // A copy, since the encoder's own memory is used again while this waits.
      const table = { name: ENCLOSED, structure, format: this.encoder.format, data: Buffer.concat(parts) };
      try {
        // One thread keeps the rows in their order.
        const options = { table, settings: { ...this.layout.settings, max_threads: 1, ...settings() } };
        answers.push({ rows, reply: await this.server.send(query(columns), options) });
      } catch (error) {
        if (!isAboutRows(error)) throw error;
        if (rows.length === 1) misfits.push(rejectionFor(rows[0]!, error));
        else
          for (const half of [rows.slice(0, rows.length >> 1), rows.slice(rows.length >> 1)])
            await send(half, columns);
      }
    };
    for (let start = 0; start < batch.length;) {
      const { groups, body, rejections, end } = this.encoder.encode(batch, { start, bytes: PART_BYTES });
      for (const rejection of rejections) misfits.push(rejection);
      for (const { rows, columns } of groups) await send(rows, columns, body);
      start = end;
    }
    return { answers, misfits };
  }
}

/** The layout of just the columns that say which document a row is. */
export function keyLayout(layout: Layout): Layout {
  const columns = layout.columns
    .filter(({ name }) => layout.identity.key.includes(name))
    .map((column): LayoutColumn => {
      if (column.role !== 'field') return column;
      const guard = column.guard && { ...column.guard, takesAnyType: true };
      return { ...column, guard, required: true, spills: false, onLoss: [], fallback: undefined };
    });
  return { ...layout, columns, newFields: 'ignore' };
}
