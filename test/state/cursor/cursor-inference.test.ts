import { Long } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../support/sql.js';
import { at, ids, range, seed, streamOf, succeed } from '../../support/steps.js';

const iso = (time: number) => new Date(time).toISOString();
const HOUR = 3_600_000;
const [PAST, FUTURE] = [at(0).getTime(), Date.UTC(2099, 0)];

/** Each gives the cursor value of a write at a time in epoch milliseconds. */
const STAMPS: Record<string, (time: number) => unknown> = {
  seconds: (time) => time / 1000,
  milliseconds: (time) => Long.fromNumber(time),
  microseconds: (time) => Long.fromString(`${time}000`),
  nanoseconds: (time) => Long.fromString(`${time}000000`),
  digits: String,
  iso,
  offset: (time) => iso(time + 8 * HOUR).replace('.000Z', '+08:00'),
  zoneless: (time) => iso(time).slice(0, 19).replace('T', ' ').replaceAll('-', '/'),
  compact: (time) => iso(time).slice(0, 19).replace(/\D/g, ''),
};

test('a number or text that is a time gets a lookback, and a value in the future hides nothing', async () => {
  const s = await scenario();
  const add = async (times: Record<number, number>) => {
    for (const [name, stamp] of Object.entries(STAMPS))
      await seed(
        s,
        Object.entries(times).map(([id, time]) => ({ _id: +id, updateDate: stamp(time) })),
        name,
      );
  };
  await add({ 0: PAST, 1: FUTURE });
  const job = s.job({ reader: { collections: ['*'] } });
  await succeed(s, job);
  await add({ 2: PAST - 1000, 3: PAST + HOUR });
  const result = await succeed(s, job);
  for (const name of Object.keys(STAMPS)) {
    expect(await ids(s, name), name).toEqual(range(4));
    expect(streamOf(result, name).written, name).toBe(2);
  }
});

test.each([...SQL_KINDS, 'clickhouse'] as const)('so it is for the columns of %s', async (kind) => {
  const s = await scenario();
  const db = kind === 'clickhouse' ? { sql: s.sql, url: '${CLICKHOUSE_URL}' } : await sqlDatabase(kind);
  const engine = kind === 'clickhouse' ? 'ENGINE = ReplacingMergeTree' : '';
  const add = async (id: number, time: number) => {
    await db.sql(`INSERT INTO numbers VALUES (${id}, ${time})`);
    await db.sql(`INSERT INTO texts VALUES (${id}, '${iso(time)}')`);
  };
  for (const [table, type] of [
    ['numbers', 'bigint'],
    ['texts', 'varchar(30)'],
  ])
    await db.sql(`CREATE TABLE ${table} (id int PRIMARY KEY, u ${type}) ${engine}`);
  await add(0, PAST);
  await add(1, FUTURE);
  const database = kind === 'clickhouse' ? s.database : undefined;
  const job = s.job({
    reader: { use: kind, url: db.url, database, collection: undefined, tables: ['numbers', 'texts'] },
    incremental: { cursor: 'u' },
    writer: { table: 'copy_{stream}' },
  });
  await succeed(s, job);
  await add(2, PAST - 1000);
  await succeed(s, job);
  for (const table of ['numbers', 'texts'])
    expect(await s.sql(`SELECT id FROM copy_${table} FINAL ORDER BY id`)).toEqual(
      range(3).map((id) => ({ id })),
    );
});

test('a counter that looks like a time loses nothing, also where it passes the clock', async () => {
  const s = await scenario();
  const counters = {
    past: 1_500_000_000,
    passing: Math.floor(Date.now() / 1000) - 5000,
    ahead: 4_000_000_000,
  };
  const job = s.job({ reader: { collections: ['*'] }, audit: false });
  for (const id of range(3)) {
    for (const [name, first] of Object.entries(counters)) {
      await s.db.collection(name).deleteMany();
      await seed(s, [{ _id: id, updateDate: first + id * 1_000_000 }], name);
    }
    await succeed(s, job);
  }
  for (const name of Object.keys(counters)) expect(await ids(s, name), name).toEqual(range(3));
});

test('the changes that a watermark in the future has hidden arrive', async () => {
  const s = await scenario();
  await seed(s, [
    { _id: 0, updateDate: iso(FUTURE) },
    { _id: 1, updateDate: iso(PAST) },
  ]);
  // This job keeps the state of a release that inferred nothing.
  const blind = s.job({ incremental: { unit: 'none' } });
  expect((await succeed(s, blind)).streams[0].watermark).toBe(iso(FUTURE));
  await seed(s, [{ _id: 2, updateDate: iso(PAST + HOUR) }]);
  expect((await succeed(s, blind)).written).toBe(0);

  expect((await succeed(s, s.job())).streams[0].watermark).toBe(iso(PAST + HOUR));
  expect(await ids(s)).toEqual(range(3));
});

test('text without a zone loses nothing when the clocks go back', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, updateDate: '2023-11-05 01:55:00' }]);
  await succeed(s, s.job());
  await seed(s, [{ _id: 2, updateDate: '2023-11-05 01:00:01' }]);
  await succeed(s, s.job());
  expect(await ids(s)).toEqual([1, 2]);
});

test('a cursor that cannot tell what changed is refused, and a padded counter is not', async () => {
  const s = await scenario();
  const cases = {
    dayFirst: [['31/01/2024', '01/02/2024'], 'does not sort'],
    unpadded: [['2024-1-5 9:00', '2024-1-15 10:00'], 'does not sort'],
    numerals: [['9', '10'], 'does not sort'],
    offsets: [['2024-01-01T09:00:00+08:00', '2024-01-01T02:00:00Z'], 'lookback: 26h'],
    absent: [[null, null], 'Every document has no usable value'],
    future: [[new Date(FUTURE)], 'Every value of the cursor updateDate is in the future'],
  } as const;
  for (const [name, [values]] of Object.entries(cases))
    await seed(
      s,
      values.map((updateDate, _id) => ({ _id, updateDate })),
      name,
    );
  const { status, json } = await s.run(s.job({ reader: { collections: ['*'] } }));
  expect(status).toBe(2);
  for (const [name, [, error]] of Object.entries(cases)) expect(streamOf(json, name).error).toContain(error);
  expect(await s.sql('SHOW TABLES')).toEqual([]);

  await seed(s, [{ updateDate: 'A-0009' }, { updateDate: 'A-0010' }], 'padded');
  const mended = s.job({
    reader: { collections: ['offsets', 'absent', 'padded'] },
    incremental: { lookback: '26h' },
    accept: ['cursor-missing'],
  });
  expect((await succeed(s, mended)).written).toBe(6);
});
