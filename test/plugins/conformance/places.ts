// For each built-in reader and writer, a real place that holds rows of `id`, `note` and `at`.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { forThisTest } from '../../support/scenario.js';
import { sqlDatabase } from '../../support/sql.js';
import type { Scenario } from '../../support/steps.js';
import { startTcpProxy } from '../../support/tcp-proxy.js';

export interface Row {
  id: number;
  note: string;
  at: Date;
}

export interface Place {
  /** The node's options, as a reader and as a writer. */
  options: object;
  /** What differs for a place that does not exist. */
  absent?: object;
  /** Stands between the plugin and its server. */
  proxy?: Awaited<ReturnType<typeof startTcpProxy>>;
  /** Gives the options that a reader needs besides. */
  fill(rows: Row[]): Promise<object | void>;
  /** Makes the server refuse the row with this id. */
  forbid?(id: number): Promise<unknown>;
  /** `printed` is all that the runs have printed. */
  stored(printed: string): Promise<Pick<Row, 'id' | 'note'>[]>;
}

async function proxied(direct: string) {
  const url = new URL(direct);
  const proxy = forThisTest(await startTcpProxy(url.host));
  url.host = proxy.host;
  return { proxy, url: url.href };
}

const values = (rows: Row[]) =>
  rows
    .map(({ id, note, at }) => `(${id}, '${note}', '${at.toISOString().slice(0, -1).replace('T', ' ')}')`)
    .join();

const parsed = (text: string) =>
  text
    .split('\n')
    .filter((line) => line.startsWith('{"id"'))
    .map((line) => JSON.parse(line));

const sqlPlace = (kind: 'mysql' | 'postgres') => async (): Promise<Place> => {
  const { sql, url: direct } = await sqlDatabase(kind);
  const { proxy, url } = await proxied(direct);
  const time = kind === 'mysql' ? 'datetime(3)' : 'timestamp(3)';
  await sql(
    `CREATE TABLE items (id int PRIMARY KEY, note varchar(50), at ${time}); CREATE INDEX by_time ON items (at)`,
  );
  return {
    proxy,
    options: { url, table: 'items' },
    absent: { table: 'nothing' },
    fill: async (rows) => void (await sql(`INSERT INTO items VALUES ${values(rows)}`)),
    forbid: (id) => sql(`ALTER TABLE items ADD CHECK (id <> ${id})`),
    stored: () => sql('SELECT id, note FROM items'),
  };
};

export const PLACES: Record<string, (s: Scenario) => Promise<Place>> = {
  mysql: sqlPlace('mysql'),
  postgres: sqlPlace('postgres'),

  async mongodb(s) {
    const proxy = await s.proxyMongo();
    const items = s.db.collection('items');
    return {
      proxy,
      options: {
        url: `${s.env.MONGODB_URL}&serverSelectionTimeoutMS=500`,
        database: s.database,
        collection: 'items',
      },
      absent: { collection: 'nothing' },
      async fill(rows) {
        await items.createIndex({ at: 1, _id: 1 });
        await items.insertMany(rows.map((row) => ({ _id: row.id, ...row })));
      },
      forbid: (id) => s.db.createCollection('items', { validator: { _id: { $ne: id }, id: { $ne: id } } }),
      stored: async () => (await items.find().toArray()).map(({ _id, id = _id, note }) => ({ id, note })),
    };
  },

  async clickhouse(s) {
    const { proxy, url } = await proxied(s.env.CLICKHOUSE_URL!);
    await s.sql(`CREATE TABLE items (id Int32, note String, at DateTime64(3, 'UTC'), _version UInt64, _deleted UInt8)
      ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY id`);
    return {
      proxy,
      options: { url, database: s.database, table: 'items' },
      absent: { table: 'nothing' },
      fill: async (rows) => void (await s.sql(`INSERT INTO items (id, note, at) VALUES ${values(rows)}`)),
      forbid: (id) => s.sql(`ALTER TABLE items ADD CONSTRAINT allowed CHECK id != ${id}`),
      stored: () => s.sql('SELECT id, note FROM items FINAL'),
    };
  },

  async file(s) {
    const path = join(s.folder, 'items.jsonl');
    return {
      options: { path },
      absent: { path: `${path}.nothing` },
      fill: async (rows) => writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join('')),
      stored: async () => (existsSync(path) ? parsed(readFileSync(path, 'utf8')) : []),
    };
  },

  generate: async () => ({
    options: {},
    fill: async (rows) => ({
      count: rows.length,
      columns: [
        { name: 'id', type: 'int32', sequence: { start: 0 } },
        { name: 'note', value: rows[0]!.note },
      ],
    }),
    stored: async () => [],
  }),

  stdout: async () => ({ options: {}, fill: async () => {}, stored: async (printed) => parsed(printed) }),
};
