// Whole runs of the CLI.
import { Decimal128 } from 'bson';
import { describe, expect, test } from 'vitest';
import { forThisTest, scenario, waitFor } from '../../support/index.js';
import { SQL_KINDS, type SqlDatabase, sqlDatabase } from '../../support/sql.js';
import { at, EAGER, range, saved, seed, succeed } from '../../support/steps.js';
import { startTcpProxy } from '../../support/tcp-proxy.js';

/** Without the keys that a scenario's job has for MongoDB and ClickHouse. */
const node = ({ kind, url }: SqlDatabase, options: object) => ({
  use: kind,
  url,
  database: undefined,
  collection: undefined,
  ...options,
});

describe.each(SQL_KINDS)('%s', (kind) => {
  const zoneless = kind === 'mysql' ? 'DATETIME' : 'timestamp';

  test('to ClickHouse by a cursor: ties, late commits and microseconds', async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    const stamp = (micros: number) => `'2024-01-01 08:00:00.00000${micros}'`;
    await db.sql(`CREATE TABLE orders (id BIGINT PRIMARY KEY, amount DECIMAL(40, 2), changed ${zoneless}(6));
      CREATE INDEX by_change ON orders (changed, id);
      INSERT INTO orders VALUES (1, 1, '2020-01-01'), (2, 2, ${stamp(2)}), (3, 3, ${stamp(2)}), (4, 4, NULL)`);
    const job = s.job({
      reader: node(db, { table: 'orders', timezone: 'Asia/Shanghai', batchSize: 1 }),
      incremental: { cursor: 'changed' },
    });
    expect(await succeed(s, job)).toMatchObject({
      written: 4,
      streams: [{ watermark: '2024-01-01T00:00:00.000002Z' }],
    });

    const wide = `${'9'.repeat(38)}.01`;
    await db.sql(`INSERT INTO orders VALUES (5, 5, ${stamp(2)}), (6, 6, ${stamp(1)});
      UPDATE orders SET amount = ${wide}, changed = ${stamp(3)} WHERE id = 1`);
    expect(await succeed(s, job)).toMatchObject({
      written: 3,
      unchanged: 2,
      streams: [{ watermark: '2024-01-01T00:00:00.000003Z' }],
    });
    const rows = await s.sql(
      `SELECT toString(amount) AS amount, toString(changed, 'UTC') AS changed FROM orders FINAL ORDER BY id`,
    );
    expect(rows.map(({ amount }) => amount)).toEqual([wide, '2', '3', '4', '5', '6']);
    expect(rows[0]!.changed).toBe('2024-01-01 00:00:00.000003');
  });

  test('a table is not written while it is read, but may be named as a query is', async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    await db.sql('CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1)');
    const copy = (reader: object) =>
      s.job({
        reader: node(db, reader),
        incremental: null,
        writer: node(db, { preSql: 'DELETE FROM {table}' }),
      });

    const { status, json } = await s.run(copy({ table: 'orders' }));
    expect([status, json.error]).toEqual([2, expect.stringContaining('is being read')]);
    expect(await db.sql('SELECT id FROM orders')).toHaveLength(1);
    expect(await succeed(s, copy({ query: 'SELECT 2 AS id', name: 'orders' }))).toMatchObject({ written: 1 });
  });

  test('from MongoDB: a created table, updates, deletes and a reject', async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    const price = Decimal128.fromString('19.99');
    await seed(
      s,
      range(3).map((_id) => ({ _id, price, n: 1, tags: ['a'], updateDate: at(_id * 3600) })),
    );
    const job = s.job({ writer: node(db, {}), deletes: { field: 'gone' }, errorLimit: { records: 1 } });
    expect(await succeed(s, job)).toMatchObject({ written: 3 });

    await db.sql('ALTER TABLE orders ADD CHECK (n > 0)');
    for (const [_id, change] of [{ n: 2, note: 'new' }, { gone: true }, { n: 0 }].entries())
      await s.orders.updateOne({ _id: _id as never }, { $set: { ...change, updateDate: at(9000) } });
    expect(await succeed(s, job)).toMatchObject({ rejected: 1 });
    const rows = await db.sql('SELECT * FROM orders ORDER BY _id');
    expect(rows.map((row) => [row._id, row.n, Number(row.price), row.tags, row._extra])).toEqual([
      ['0', '2', 19.99, '["a"]', '{"note": "new"}'],
      ['2', '1', 19.99, '["a"]', null],
    ]);
  });

  test('from the other server: inserts survive SIGKILL and an outage, and preSql runs once', async () => {
    const origin = await sqlDatabase(kind === 'mysql' ? 'postgres' : 'mysql');
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    await origin.sql(
      `CREATE TABLE orders (id INT PRIMARY KEY, n INT); INSERT INTO orders VALUES ${range(100).map((id) => `(${id}, ${id})`)}`,
    );
    await db.sql('CREATE TABLE log (what VARCHAR(9)); CREATE TABLE gate (n INT PRIMARY KEY)');
    await db.sql(`INSERT INTO gate VALUES ${range(100).map((n) => `(${n})`)}`);
    await db.sql(`CREATE TABLE orders (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES gate (n));
      INSERT INTO orders VALUES (-1, 0)`);
    const proxy = forThisTest(await startTcpProxy(new URL(db.url).host));
    const job = s.job({
      reader: node(origin, { table: 'orders', batchSize: 10 }),
      incremental: null,
      writer: node(db, {
        url: Object.assign(new URL(db.url), { host: proxy.host }).href,
        mode: 'insert',
        preSql: ['DELETE FROM {table};', "INSERT INTO log VALUES ('pre')"],
        postSql: "INSERT INTO log SELECT CONCAT('post ', COUNT(*)) FROM {table}",
      }),
      channels: 1,
      state: EAGER,
    });
    // A row waits for the lock on the gate that it refers to.
    const closeGate = (n: number) => db.sql(`BEGIN; SELECT 1 FROM gate WHERE n = ${n} FOR UPDATE`);
    async function hasRead(run: ReturnType<typeof s.start>, count: number) {
      let ended: unknown;
      void run.done.then(({ stderr }) => (ended = stderr));
      await waitFor('a checkpoint', async () => ended ?? (await saved(s, job))?.unfinished?.read === count);
      expect(ended).toBeUndefined();
    }

    await closeGate(35);
    const killed = s.start(['run', job]);
    await hasRead(killed, 30);
    await killed.kill();
    // As if the next batch had been stored, and the run had died before its checkpoint.
    await db.sql(`ROLLBACK; INSERT INTO orders VALUES ${range(10, 30).map((id) => `(${id}, ${id})`)}`);

    await closeGate(65);
    const resumed = s.start(['run', job, '--json']);
    await hasRead(resumed, 60);
    proxy.cut();
    await db.sql('ROLLBACK');
    const { json } = await resumed.done;
    expect(json).toMatchObject({ status: 'succeeded', resumed: true, rejected: 0, written: 70 });
    expect(await db.sql('SELECT * FROM orders ORDER BY id')).toEqual(
      await origin.sql('SELECT * FROM orders ORDER BY id'),
    );
    expect(await db.sql('SELECT * FROM log ORDER BY 1')).toEqual([{ what: 'post 100' }, { what: 'pre' }]);
  });
});
