import { randomUUID } from 'node:crypto';
import type { Batch } from '../../../src/plugin/index.js';
import { ENCLOSED, ExternalTable, keyLayout } from './external-table.js';
import type { RowIdentity, Layout } from './layout.js';
import { DELETED, SOURCE, SOURCE_KEY, VERSION } from './column-names.js';
import type { ClickHouseServer } from '../client/server.js';
import { querySizeSettings } from '../client/settings.js';
import { identifier } from '../sql/quote.js';

const list = (names: readonly string[]): string => names.map(identifier).join(', ');

/** The stream's rows with these keys, but for any that were read after the deletion. */
function condition({ key, source, isVersioned }: RowIdentity, keys: string, version: bigint): string {
  return [
    `(${list(key)}) ${keys}`,
    source !== null && `${SOURCE} = ${source}`,
    isVersioned && `${VERSION} < ${version}`,
  ]
    .filter(Boolean)
    .join(' AND ');
}

/** Takes documents' rows out of a table. A key that its columns cannot hold has no row, and is passed over. */
export class Remover {
  private readonly keys: ExternalTable;

  constructor(
    private readonly server: ClickHouseServer,
    private readonly layout: Layout,
  ) {
    this.keys = new ExternalTable(server, keyLayout(layout));
  }

  async remove(batch: Batch): Promise<void> {
    const { identity } = this.layout;
    const version = batch.marks.version ?? 0n;
    const stored = `${identity.table} WHERE ${condition(identity, `GLOBAL IN ${ENCLOSED}`, version)}`;
    if (identity.tombstone) await this.writeTombstones(batch, identity.tombstone.placing, stored, version);
    else await this.delete(batch, stored, version);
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
    const insert = `INSERT INTO ${table} (${list([...copied, ...set.map(([name]) => name)])})
      SELECT ${list(copied)}, ${set.map(([, value]) => value).join(', ')}
      FROM ${placing.length > 0 ? `${stored} AND NOT ${DELETED}` : ENCLOSED}`;
    await this.keys.query(
      batch,
      () => insert,
      () => ({ insert_deduplication_token: randomUUID() }),
    );
  }

  /** A DELETE runs in the background and cannot see enclosed rows, so the server is first asked to spell the keys. */
  private async delete(batch: Batch, stored: string, version: bigint): Promise<void> {
    const { identity } = this.layout;
    const { answers } = await this.keys.query(
      batch,
      () => `SELECT DISTINCT ${list(identity.key)} FROM ${stored} FORMAT Values`,
    );
    for (const { reply } of answers.filter((each) => each.reply.length > 0)) {
      const keys = reply
        .toString('latin1')
        .replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
      const statement = `DELETE FROM ${identity.table} WHERE ${condition(identity, `IN (${keys})`, version)}`;
      await this.server.send(statement, {
        settings: { ...querySizeSettings(statement), lightweight_deletes_sync: '2' },
      });
    }
  }
}
