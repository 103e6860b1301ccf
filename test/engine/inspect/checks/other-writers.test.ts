// Tables of the SQL and MongoDB writers that would make one row of two documents, or two rows of one.
import { describe, expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { SQL_KINDS, type SqlDatabase, sqlDatabase } from '../../../support/sql.js';
import { at, refusal, seed, succeed } from '../../../support/steps.js';

const writerFor = ({ kind, url }: SqlDatabase, more = {}) => ({
  use: kind,
  url,
  database: undefined,
  table: 't',
  ...more,
});
const documents = (...ids: unknown[]) => ids.map((_id) => ({ _id, c: 7, updateDate: at(0) }));

describe.each(SQL_KINDS)('%s', (kind) => {
  test.each([
    ['table-duplicates', '_id INT, c INT', {}],
    ['table-duplicates', '_id INT, c INT, PRIMARY KEY (_id, c)', {}],
    ['table-key', '_id INT, c INT PRIMARY KEY', { mode: 'upsert' }],
  ])('%s refuses (%s)', async (rule, columns, options) => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    await seed(s, documents(1, 2));
    await db.sql(`CREATE TABLE t (${columns})`);
    const job = { writer: writerFor(db, options) };

    expect(await refusal(s, s.job(job))).toContain(`\`accept: [${rule}]\``);
    expect(await db.sql('SELECT * FROM t')).toEqual([]);
    expect((await succeed(s, s.job({ ...job, accept: [rule] }))).accepted).toEqual([rule]);
  });

  test('keys that read alike, and streams that would replace each other, are refused', async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    await db.sql('CREATE TABLE t (_id VARCHAR(9) PRIMARY KEY, c INT)');
    await seed(s, documents(1, '1'));
    expect(await refusal(s, s.job({ writer: writerFor(db) }))).toContain('`accept: [key-mixed]`');

    for (const name of ['a', 'b']) await seed(s, documents('x'), name);
    const shared = s.job({ reader: { collections: ['a', 'b'] }, writer: writerFor(db, { mode: 'upsert' }) });
    expect(await refusal(s, shared)).toContain('`accept: [table-shared-keys]`');
    expect(await db.sql('SELECT * FROM t')).toEqual([]);
  });

  test("a second job is refused a table of the user's own, and the first keeps it under a new name", async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    await db.sql('CREATE TABLE t (_id INT PRIMARY KEY, c INT)');
    await seed(s, documents(1));
    await seed(s, [{ _id: 1, c: 8, updateDate: at(0) }], 'others');
    await succeed(s, s.job({ writer: writerFor(db) }));

    const second = s.job({ reader: { collection: 'others' }, writer: writerFor(db) }, 'jobs/others.yaml');
    expect(await refusal(s, second)).toMatch(/The job orders also writes.*`accept: \[table-shared-keys\]`/);
    await succeed(s, s.job({ writer: writerFor(db) }, 'jobs/renamed.yaml'));
    expect(await db.sql('SELECT c FROM t')).toEqual([{ c: 7 }]);
  });
});

test('a MongoDB collection whose collation folds case is refused text keys, and takes others', async () => {
  const s = await scenario();
  await s.db.createCollection('copy', { collation: { locale: 'en', strength: 2 } });
  const job = s.job({ writer: { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copy' } });
  await seed(s, documents('a', 'A'));
  expect(await refusal(s, job)).toContain('`accept: [key-folded]`');

  await s.orders.deleteMany({});
  await seed(s, documents(1, 2));
  expect((await succeed(s, job)).written).toBe(2);
});

test("reconciling is refused a table that holds someone else's rows", async () => {
  const s = await scenario();
  await seed(s, documents(1));
  await s.sql(
    'CREATE TABLE orders (_id Int32, _version UInt64) ENGINE = ReplacingMergeTree(_version) ORDER BY _id',
  );
  await s.sql('INSERT INTO orders VALUES (9, 0)');

  expect(await refusal(s, s.job({ deletes: { reconcile: '1h' } }))).toContain('deletes-foreign');
  expect(await s.sql('SELECT _id FROM orders')).toEqual([{ _id: 9 }]);
});

test('a CSV file does not leave out a field that appears later', async () => {
  const s = await scenario();
  await seed(s, documents(1));
  const job = s.job({
    writer: { use: 'file', path: 'out.csv', mode: 'append', url: undefined, database: undefined },
  });
  await succeed(s, job);
  await seed(s, [{ _id: 2, late: 'x', updateDate: at(3600) }]);

  const { status, json } = await s.run(job);

  expect({ status, written: json.written }).toEqual({ status: 1, written: 0 });
  expect(json.error).toContain('field late: the destination has no column for it');
});
