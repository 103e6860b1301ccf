import type { Document } from 'bson';
import { expect, inject, test } from 'vitest';
import { Batch } from '../../../../../src/plugin/index.js';
import { startClickHouseProxy } from '../../../../support/clickhouse-proxy.js';
import { forThisTest } from '../../../../support/index.js';
import { direct, numbered } from '../../direct.js';

const [OLD, NEW] = [new Date('2001-01-01'), new Date('2100-01-01')];
const DOCUMENTS = numbered({ at: OLD, kind: 'a' }, { at: OLD, kind: 'b' }, { at: NEW, kind: 'a' });
const DAY = 'INTERVAL 1 DAY';

async function compare(d: Awaited<ReturnType<typeof direct>>, documents: Document[], keysOnly = false) {
  const { destination } = await d.inspect(documents);
  const readBack = await destination.readBack({ keysOnly });
  const batch = Batch.from(documents);
  const digests = await readBack.digest(batch);
  const snapshot = await readBack.snapshot(documents.map((_, row) => digests.readBigUInt64LE(16 * row)));
  return { readBack, mismatches: await snapshot.compare(batch) };
}

test.each([
  [`at + ${DAY}`, '', [0, 1]],
  [`toDate(at) + 1 DELETE WHERE kind IN ('b', 'TO DISK , ')`, '', [1]],
  [`at + ${DAY} WHERE kind = 'a', at + INTERVAL 2 DAY WHERE _id = 1`, '', [0, 1]],
  [`at + ${DAY} RECOMPRESS CODEC(ZSTD), at TO VOLUME 'default', at + ${DAY} WHERE kind = 'b'`, '', [1]],
  [`at + ${DAY} TO DISK 'default'`, '', []],
  ['ends', ', day Date DEFAULT toDate(at), ends Date MATERIALIZED day + 1', [0, 1]],
  ['never', ', never DateTime', []],
  [`loaded + ${DAY} WHERE _deleted = 1`, ', loaded DateTime DEFAULT now(), _deleted UInt8', []],
])('with TTL %s, a missing row has expired if the server would remove it', async (ttl, columns, expired) => {
  const d = await direct();
  await d.create(`at DateTime, kind String${columns}`, `MergeTree ORDER BY _id TTL ${ttl}`);
  for (const keysOnly of [false, true]) {
    const { mismatches } = await compare(d, DOCUMENTS, keysOnly);
    expect(mismatches.flatMap((each, row) => (each!.hasExpired ? row : []))).toEqual(expired);
  }

  await d.load(DOCUMENTS);
  await d.sql('OPTIMIZE TABLE t FINAL');
  const { mismatches } = await compare(d, DOCUMENTS);
  expect(mismatches.map((each) => each && each.hasExpired)).toEqual(
    DOCUMENTS.map(({ _id }) => expired.includes(_id) || null),
  );
});

test.each([
  [`loaded + ${DAY}`, [true, true, undefined]],
  [`loaded + ${DAY} WHERE kind = 'b'`, [undefined, true, undefined]],
  [`toDateTime(intDiv(_version, 1000000)) + ${DAY}`, [true, true, true]],
  [`at + ${DAY} GROUP BY _id SET kind = max(kind), loaded = max(loaded)`, [true, true, true]],
])('with TTL %s, what cannot be evaluated counts as expired', async (ttl, expected) => {
  const d = await direct();
  await d.create(
    'at DateTime, kind String, loaded DateTime DEFAULT now(), _version UInt64',
    `MergeTree ORDER BY _id TTL ${ttl}`,
  );
  const { mismatches } = await compare(d, DOCUMENTS.with(2, { ...DOCUMENTS[2], loaded: NEW }));
  expect(mismatches.map((each) => each!.hasExpired)).toEqual(expected);
});

test('a column with its own TTL is not compared', async () => {
  const d = await direct();
  await d.create(`at DateTime COMMENT 'no TTL here', \`the (note\` String TTL at + ${DAY}, kind String`);
  const documents = numbered({ at: OLD, 'the (note': 'gone', kind: 'a' });
  await d.load(documents);
  await d.sql('OPTIMIZE TABLE t FINAL');
  expect(await d.rows('`the (note` AS note')).toEqual([{ note: '' }]);

  const { readBack, mismatches } = await compare(d, documents);
  expect([readBack.skipped, mismatches]).toEqual([['the (note'], [null]]);
  for await (const digest of readBack.rows())
    expect(digest).toEqual(await readBack.digest(Batch.from(documents)));
  expect((await compare(d, [{ ...documents[0], kind: 'b' }])).mismatches).toMatchObject([
    { fields: ['kind'] },
  ]);
});

test('a table that the audit must leave alone says why, even before it exists', async () => {
  const proxy = forThisTest(await startClickHouseProxy(inject('clickhouseUrl')));
  const d = await direct(proxy.url);
  const hazard = async (options?: Record<string, unknown>) =>
    (await d.inspect(DOCUMENTS, options)).destination.auditHazard;

  const harmless = ['OPTIMIZE TABLE {table} FINAL', 'INSERT INTO other SELECT * FROM {table}'];
  expect(await hazard({ ttl: `at + ${DAY}`, postSql: harmless })).toBeUndefined();
  expect(await hazard({ ttl: `at + ${DAY} group by _id` })).toMatch('GROUP BY');
  expect(await hazard({ postSql: ['TRUNCATE {table}'] })).toMatch('takes them away');
  for (const statement of [
    "DELETE FROM t WHERE kind = 'a'",
    "ALTER TABLE {table} UPDATE `kind` = '' WHERE 1",
    "UPDATE {table} SET kind = '' WHERE 1",
    'INSERT INTO {table} SELECT * FROM other',
  ])
    expect(await hazard({ postSql: [statement] }), statement).toMatch('deletes or changes');

  proxy.on(
    ({ query }) => query.startsWith('CHECK GRANT SELECT ON') && (({ response }) => void response.end('0\n')),
  );
  expect(await hazard()).toBe('the ClickHouse user lacks SELECT on it');
});
