import { randomUUID } from 'node:crypto';
import type { Batch } from '../../../src/plugin/index.js';
import { EXTERNAL_TABLE, ExternalTable, keyLayout } from './external-table.js';
import type { RowIdentity, Layout } from './layout.js';
import { DELETED, SOURCE, SOURCE_KEY, VERSION } from '../sql/column-names.js';
import type { ClickHouseServer } from '../client/server.js';
import { querySizeSettings } from '../client/settings.js';
import { identifier } from '../sql/quote.js';

const columnList = (names: readonly string[]): string => names.map(identifier).join(', ');

/** The condition for the stream's rows with these keys. It spares rows that were read after the deletion. */
function rowsWithKeys({ key, source, isVersioned }: RowIdentity, keys: string, version: bigint): string {
  return [
    `(${columnList(key)}) ${keys}`,
    source !== null && `${SOURCE} = ${source}`,
    isVersioned && `${VERSION} < ${version}`,
  ]
    .filter(Boolean)
    .join(' AND ');
}

/** Deletes the rows of documents from a table. A key that does not fit its columns has no row, so it is skipped. */
export class RowDeleter {
  private readonly keys: ExternalTable;

  constructor(
    private readonly server: ClickHouseServer,
    private readonly layout: Layout,
  ) {
    this.keys = new ExternalTable(server, keyLayout(layout));
  }

  async delete(batch: Batch): Promise<void> {
    const { identity } = this.layout;
    const version = batch.marks.version ?? 0n;
    const stored = `${identity.table} WHERE ${rowsWithKeys(identity, `GLOBAL IN ${EXTERNAL_TABLE}`, version)}`;
    if (identity.tombstone) await this.writeTombstones(batch, identity.tombstone.placing, stored, version);
    else await this.deleteRows(batch, stored, version);
  }

  private async writeTombstones(
    batch: Batch,
    placing: string[],
    stored: string,
    version: bigint,
  ): Promise<void> {
    const { table, key, source, sourceKey, isVersioned } = this.layout.identity;
    const copied = [...key, ...placing];
    const set = Object.entries({
      [DELETED]: 1,
      ...(source !== null && { [SOURCE]: source }),
      ...(sourceKey !== null && { [SOURCE_KEY]: sourceKey }),
      ...(isVersioned && { [VERSION]: version }),
    });
    const insert = `INSERT INTO ${table} (${columnList([...copied, ...set.map(([name]) => name)])})
      SELECT ${columnList(copied)}, ${set.map(([, value]) => value).join(', ')}
      FROM ${placing.length > 0 ? `${stored} AND NOT ${DELETED}` : EXTERNAL_TABLE}`;
    await this.keys.query(
      batch,
      () => insert,
      () => ({ insert_deduplication_token: randomUUID() }),
    );
  }

  /** A DELETE runs in the background and cannot see an external table, so the server first returns the keys as SQL. */
  private async deleteRows(batch: Batch, stored: string, version: bigint): Promise<void> {
    const { identity } = this.layout;
    const { answers } = await this.keys.query(
      batch,
      () => `SELECT DISTINCT ${columnList(identity.key)} FROM ${stored} FORMAT Values`,
    );
    for (const { reply } of answers.filter((each) => each.reply.length > 0)) {
      // A key may hold bytes that are not UTF-8, so each byte outside ASCII is escaped.
      const keys = reply
        .toString('latin1')
        .replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
      const statement = `DELETE FROM ${identity.table} WHERE ${rowsWithKeys(identity, `IN (${keys})`, version)}`;
      await this.server.send(statement, {
        settings: { ...querySizeSettings(statement), lightweight_deletes_sync: '2' },
      });
    }
  }
}
