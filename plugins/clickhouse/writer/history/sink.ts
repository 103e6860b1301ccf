// Records a task's batches in the history.
import { type Batch, SyncError } from '../../../../src/plugin/index.js';
import type { ClickHouseServer } from '../../client/server.js';
import { namesOf } from '../../sql/catalog.js';
import { identifier, identifierList } from '../../sql/quote.js';
import { PART_BYTES, RowEncoder } from '../encode/row-encoder.js';
import { EXTERNAL_TABLE, keyLayout } from '../external-table.js';
import type { Layout, LayoutColumn } from '../layout.js';
import { CONTENT, REVISION } from './columns.js';
import {
  type IncomingRows,
  type LayoutWithHistory,
  recordStatement,
  statementSettings,
} from './statement.js';

const TIME = '_tidemark_time';

const TIME_COLUMN: LayoutColumn = { role: 'change', name: TIME, type: 'Float64', value: 'times' };
const REVISION_COLUMN: LayoutColumn = { role: 'change', name: REVISION, type: 'Float64', value: 'revisions' };
const CONTENT_COLUMN: LayoutColumn = { role: 'change', name: CONTENT, type: 'UInt64', value: 'hash' };

export class HistorySink {
  private readonly rows: RowEncoder;
  private readonly keys: RowEncoder;
  /** Only a table with `_extra` holds all of each document. */
  private readonly hashesContent: boolean;
  private hasConstraints: boolean | undefined;

  private constructor(
    private readonly server: ClickHouseServer,
    private readonly layout: LayoutWithHistory,
  ) {
    this.hashesContent = layout.columns.some(({ role }) => role === 'extra');
    const changes = [TIME_COLUMN, REVISION_COLUMN, ...(this.hashesContent ? [CONTENT_COLUMN] : [])];
    this.rows = new RowEncoder({ ...layout, columns: [...layout.columns, ...changes] });
    const keys = keyLayout(layout);
    this.keys = new RowEncoder({ ...keys, columns: [...keys.columns, TIME_COLUMN] });
  }

  /** Undefined if the table has no history. */
  static open(server: ClickHouseServer, layout: Layout): HistorySink | undefined {
    return layout.history && new HistorySink(server, { ...layout, history: layout.history });
  }

  write(batch: Batch): Promise<void> {
    return this.record(this.rows, batch, {
      revision: REVISION,
      content: this.hashesContent ? CONTENT : undefined,
    });
  }

  /** Records rows that the table does not have yet, and returns true. It does not if the table may refuse one of them. */
  async writeAhead(batch: Batch): Promise<boolean> {
    this.hasConstraints ??= await this.findConstraints();
    if (this.hasConstraints) return false;
    try {
      await this.write(batch);
      return true;
    } catch (error) {
      if (SyncError.from(error).kind !== 'permanent') throw error;
      return false;
    }
  }

  /** A key that does not fit its columns has no state, so it is skipped. */
  delete(batch: Batch): Promise<void> {
    return this.record(this.keys, batch, {
      isDeletion: true,
      skips: batch.marks.onlyIfStored ? 'withoutState' : undefined,
    });
  }

  private async findConstraints(): Promise<boolean> {
    const definition = await this.server.send(
      `SHOW CREATE TABLE ${this.layout.identity.table} FORMAT TSVRaw`,
    );
    return /^\s*CONSTRAINT .* CHECK /m.test(definition.toString());
  }

  private async record(encoder: RowEncoder, batch: Batch, how: Partial<IncomingRows>): Promise<void> {
    const { layout } = this;
    const { version = 0n, readAt = Date.now() } = batch.marks;
    const key = identifierList(layout.identity.key);
    for (let start = 0; start < batch.length;) {
      const { groups, body, end } = encoder.encode(batch, { start, bytes: PART_BYTES });
      for (const { rows, columns } of groups) {
        const statement = recordStatement(layout, {
          from: EXTERNAL_TABLE,
          present: namesOf(columns),
          keys: `(${key}) IN (SELECT ${key} FROM ${EXTERNAL_TABLE})`,
          version: String(version),
          readAt: String(readAt),
          time: TIME,
          ...how,
        });
        const table = {
          name: EXTERNAL_TABLE,
          structure: columns.map(({ name, type }) => `${identifier(name)} ${type}`).join(', '),
          format: encoder.format,
          data: Buffer.concat(body ?? encoder.encode(batch.select(rows)).body!),
        };
        await this.server.send(statement, { table, settings: statementSettings(layout) });
      }
      start = end;
    }
  }
}
