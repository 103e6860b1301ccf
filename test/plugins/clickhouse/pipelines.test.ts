// ClickHouse as a source and MongoDB as a destination, through the command line.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { saved, succeed } from '../../support/steps.js';

const CLICKHOUSE = { use: 'clickhouse', url: '${CLICKHOUSE_URL}', collection: undefined };
const MONGODB = { use: 'mongodb', url: '${MONGODB_URL}' };

test('a table is copied by a cursor of microseconds, and verified by its composite key', async () => {
  const s = await scenario();
  await s.sql(`CREATE TABLE events (shop String, id UInt64, price Decimal(40, 2), changed DateTime64(6, 'UTC'))
    ENGINE = ReplacingMergeTree ORDER BY (shop, id)`);
  await s.sql(`INSERT INTO events VALUES ('a', 1, 1.5, '2024-01-01 00:00:00.000001'),
    ('a', 18446744073709551615, 2, '2024-01-02 00:00:00.000002')`);
  const job = s.job({
    reader: { ...CLICKHOUSE, table: 'events' },
    incremental: { cursor: 'changed' },
    writer: { table: 'copy' },
  });
  expect(await succeed(s, job)).toMatchObject({ written: 2, warnings: [] });
  await s.sql("INSERT INTO events VALUES ('a', 1, 3, '2024-01-03 00:00:00.000003')");
  expect(await succeed(s, job)).toMatchObject({
    written: 1,
    streams: [{ watermark: '2024-01-03T00:00:00.000003Z' }],
  });
  const rows = (table: string) =>
    s.sql(`SELECT toString((shop, id, price, changed)) AS row FROM ${table} FINAL ORDER BY id`);
  expect(await rows('copy')).toEqual(await rows('events'));

  await s.sql("INSERT INTO copy (shop, id, price) VALUES ('b', 7, 0)");
  await s.sql('ALTER TABLE copy UPDATE price = 9 WHERE id > 7 SETTINGS mutations_sync = 2');
  const { json } = await s.cli(['verify', job, '--repair', '--force', '--json']);
  expect(json).toMatchObject({ missing: 0, different: 1, extra: 1, repaired: 2 });
  expect(await rows('copy')).toEqual(await rows('events'));
});

test('many tables fill one of the user by position, after it is erased', async () => {
  const s = await scenario();
  await s.sql('CREATE TABLE t_0 ENGINE = MergeTree ORDER BY a AS SELECT 1 AS a');
  await s.sql('CREATE TABLE t_1 ENGINE = Log AS SELECT 1 AS b');
  await s.sql('CREATE TABLE whole ENGINE = MergeTree ORDER BY n AS SELECT toInt32(9) AS n');
  const writer = { table: 'whole', byPosition: true, preSql: 'ALTER TABLE {table} DELETE WHERE 1=1' };
  await succeed(s, s.job({ reader: { ...CLICKHOUSE, tables: ['t_*'] }, incremental: null, writer }));
  const circular = s.job({ reader: { ...CLICKHOUSE, table: 'whole' }, incremental: null, writer });
  expect((await s.run(circular, '--state', 'other.db')).json.error).toContain('is being read');
  expect(await s.sql('SELECT n FROM whole')).toEqual([{ n: 1 }, { n: 1 }]);
});

test('a copy into MongoDB clears once, resumes over its own documents, and spares its source', async () => {
  const s = await scenario({ mongodb: {} });
  await s.orders.insertMany([1, 2, 3].map((_id) => ({ _id }) as object));
  await s.db.collection('copy').insertMany([{ stale: true }, { kept: true }]);
  const copy = (writer: object) =>
    s.job({
      reader: { batchSize: 1 },
      incremental: null,
      channels: 1,
      writer: { ...MONGODB, mode: 'insert', ...writer },
    });

  const job = copy({ collection: 'copy', clear: { stale: true } });
  // The server stores the document, and reports a failure.
  const unconfirmed = { writeConcernError: { code: 100, errmsg: 'unconfirmed' } };
  const fault = await s.failCommand({ commands: ['insert'], skip: 1, ...unconfirmed });
  expect((await s.run(job, '--allow-resend')).json.error).toContain('unconfirmed');
  await fault.off();
  expect((await saved(s, job)).unfinished.read).toBe(1);
  await s.db.collection('copy').insertOne({ stale: true });
  await succeed(s, job);
  expect(await s.db.collection('copy').countDocuments()).toBe(5);

  const refused = await s.run(copy({ clear: 'drop' }), '--state', 'other.db');
  expect([refused.status, refused.json.error]).toEqual([2, expect.stringContaining('is being read')]);
  expect(await s.orders.countDocuments()).toBe(3);
});
