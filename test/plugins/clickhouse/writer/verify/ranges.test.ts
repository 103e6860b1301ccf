import { Decimal128, type Document, Long, MaxKey, MinKey, ObjectId, serialize, UUID } from 'bson';
import { expect, inject, test } from 'vitest';
import { Batch, dateCursor, DIGEST_BYTES, type ReadBack } from '../../../../../src/plugin/index.js';
import { startClickHouseProxy } from '../../../../support/clickhouse-proxy.js';
import { CLUSTER, clickhouseSql, forThisTest, startClickHouseCluster } from '../../../../support/index.js';
import { at, range } from '../../../../support/steps.js';
import { direct } from '../../direct.js';

const REPLACING = 'ReplacingMergeTree(_version, _deleted)';
const OWN = '_version UInt64, _deleted UInt8';

/** A step may have renamed the key, so the name in a range means nothing. */
const keyOf = (key: unknown) => Buffer.from(serialize({ sourceName: key })).toString('base64');

function listed(digests: Buffer): string[] {
  return (digests.toString('hex').match(new RegExp(`.{${2 * DIGEST_BYTES}}`, 'g')) ?? []).sort();
}

async function rowsOf(readBack: ReadBack, only?: Parameters<ReadBack['rows']>[0]) {
  const chunks = [];
  for await (const chunk of readBack.rows(only)) chunks.push(chunk);
  return listed(Buffer.concat(chunks));
}

const digestsOf = async (readBack: ReadBack, documents: Document[]) =>
  listed(await readBack.digest(Batch.from(documents)));

async function setUp(definition: string, documents: Document[], options: object = {}) {
  const d = await direct();
  await d.sql(`CREATE TABLE t ${definition}`);
  const write = await d.open(documents, options);
  expect((await write(documents)).rejections ?? []).toEqual([]);
  const { destination } = await d.inspect(documents, options);
  return { ...d, write, destination, readBack: await destination.readBack({ keysOnly: false }) };
}

const keyed = (type: string) =>
  `(_id ${type}, ${OWN}) ENGINE = ${REPLACING} ORDER BY _id SETTINGS index_granularity = 1, allow_nullable_key = 1`;

const OBJECT_IDS = ['00', '09', '0a', '27', '5c', 'ff'].map((byte) => new ObjectId(byte.repeat(12)));
const UUIDS = ['00ff', '0a80', '7f01', 'ff00'].map((hex) => new UUID(hex.replace(/../g, (b) => b.repeat(8))));
const LONGS = ['9007199254740992', '9007199254740993', '9223372036854775807'].map((n) => Long.fromString(n));
const FRACTIONS = [-2.5, 0, 0.1, Decimal128.fromString('0.3'), 2, 10];
const STRINGS = ['', '\0', "'", 'A', '\\', 'a', 'a\0', 'a\nb', 'é', '\uffff', '😀', '😀'.repeat(20_000)];
const DATES = [-1001, -1, 0, 1, 1.7e12].map((time) => new Date(time));

const absentKey = (key: unknown) => (key as { absent?: unknown }).absent;

/** The keys are in the source's order. Those in `{ absent }` have no document. */
const CASES: [column: string, keyType: string, keys: unknown[]][] = [
  ['String', 'objectId', OBJECT_IDS],
  ['FixedString(24)', 'objectId', OBJECT_IDS],
  ['FixedString(12)', 'objectId', OBJECT_IDS],
  ['Int64', 'number', [{ absent: -Infinity }, -3, { absent: -2.5 }, -2, 9, 10, ...LONGS, { absent: 1e30 }]],
  ['UInt8', 'number', [{ absent: -1 }, 0, { absent: 0.5 }, 1, 255, { absent: 256 }]],
  ['Float64', 'number', [NaN, -Infinity, ...FRACTIONS, 1e21, Infinity]],
  ['Float32', 'number', [...FRACTIONS.slice(0, 4), 0.7, 2]],
  ['Decimal(9, 2)', 'number', [{ absent: -1e9 }, ...FRACTIONS, { absent: 10.001 }, 10.01, { absent: 1e9 }]],
  ['String', 'number', [NaN, -Infinity, ...FRACTIONS, ...LONGS, 1e21, Infinity]],
  ['String', 'string', STRINGS],
  ['LowCardinality(String)', 'string', STRINGS.slice(0, 4)],
  ["DateTime64(3, 'Asia/Tokyo')", 'date', [{ absent: new Date(-8e15) }, ...DATES]],
  ['DateTime64(9)', 'date', [...DATES, { absent: new Date(8e15) }]],
  ['DateTime', 'date', [{ absent: DATES[0] }, DATES[2], { absent: DATES[3] }, DATES[4]]],
  ['UUID', 'binData', UUIDS],
  ['String', 'binData', UUIDS],
  ['FixedString(16)', 'binData', UUIDS],
];

test.each(CASES)('ranges of a %s column select what they do among %s keys', async (type, keyType, keys) => {
  const documentsOf = (some: unknown[]) =>
    some.flatMap((_id) => (absentKey(_id) === undefined ? { _id } : []));
  const { readBack } = await setUp(keyed(type), documentsOf(keys), { stream: { keyTypes: [keyType] } });
  expect(readBack.takesRanges).toBe(true);

  const cuts = keys.slice(1).map((key) => keyOf(absentKey(key) ?? key));
  const parts = keys.map((key) => documentsOf([key]));
  expect(await readBack.count({}, cuts)).toEqual(parts.map(({ length }) => length));
  for (const [index, part] of parts.entries()) {
    const only = { range: { from: cuts[index - 1], before: cuts[index] } };
    expect(await rowsOf(readBack, only), `part ${index}`).toEqual(await digestsOf(readBack, part));
  }
  const some = documentsOf(keys).slice(1, 3);
  expect(await rowsOf(readBack, { keys: Batch.from(some) })).toEqual(await digestsOf(readBack, some));
});

test.each([
  ['Nullable(Int64)', 'NULL'],
  ['Float64', 'nan'],
  ['String', "'no number'"],
])('a row of a %s column that holds %s is in the first range only', async (type, value) => {
  const { readBack, sql } = await setUp(keyed(type), [{ _id: 1 }, { _id: 2 }]);
  await sql(`INSERT INTO t (_id) VALUES (${value})`);
  // An end of another type lies before or after all keys.
  const cuts = [new MinKey(), 2, 'text', new MaxKey()].map(keyOf);
  const expected = [1, 1, 1, 0, 0];
  expect(await readBack.count({}, cuts)).toEqual(expected);
  for (const [index, count] of expected.entries())
    expect(await readBack.count({ from: cuts[index - 1], before: cuts[index] })).toEqual([count]);
});

test.each([
  ['a derived key', 'Int64', { stream: { keyIsDerived: true } }],
  ['keys of several types', 'String', { stream: { keyTypes: ['number', 'string'] } }],
  ['a compound key', 'Int64', { stream: { key: ['_id', 'n'] } }],
  ['a column that rounds', 'Int64', { onLoss: 'round' }],
  ['text in a number column', 'Int64', { stream: { keyTypes: ['string'] } }],
])('%s takes no ranges, but is counted and found by key', async (_, type, options) => {
  const documents = range(3).map((n) => ({ _id: n, n }));
  const { readBack } = await setUp(
    `(_id ${type}, n Int64) ENGINE = MergeTree ORDER BY _id`,
    documents,
    options,
  );
  expect(readBack.takesRanges).toBe(false);
  expect(await readBack.count()).toEqual([3]);
  const keys = Batch.from([documents[1], { _id: 7, n: 7 }, { _id: [], n: 0 }]);
  expect(await rowsOf(readBack, { keys })).toEqual(await digestsOf(readBack, [documents[1]]));
});

test.each([
  ['String', 'objectId', (n: number) => new ObjectId(n.toString(16).padStart(24, '0'))],
  ['FixedString(24)', 'objectId', (n: number) => new ObjectId(n.toString(16).padStart(24, '0'))],
  ['FixedString(12)', 'objectId', (n: number) => new ObjectId(n.toString(16).padStart(24, '0'))],
  ['String', 'string', (n: number) => String(n).padStart(4, '0')],
  ['Int64', 'number', (n: number) => n],
  ['Float64', 'number', (n: number) => n / 2],
  ['Decimal(9, 2)', 'number', (n: number) => n / 2],
  ['DateTime64(3)', 'date', at],
])('ranges and keys use the primary index of a %s column with %s keys', async (type, keyType, idOf) => {
  const documents = range(500).map((n) => ({ _id: idOf(n) }));
  const options = { stream: { keyTypes: [keyType] } };
  const proxy = forThisTest(await startClickHouseProxy(inject('clickhouseUrl')));
  const { readBack } = await setUp(keyed(type), documents, { ...options, url: proxy.url });
  proxy.on(() => ({ response, pass }) => {
    response.req.url += '&max_rows_to_read=100';
    return pass();
  });

  await expect(readBack.count()).rejects.toThrow('TOO_MANY_ROWS');
  const keys = { from: keyOf(idOf(200)), before: keyOf(idOf(210)) };
  expect(await readBack.count(keys, [keyOf(idOf(203))])).toEqual([3, 7]);
  expect(await rowsOf(readBack, { keys: Batch.from(documents.slice(300, 305)) })).toHaveLength(5);
  const [digest] = await rowsOf(readBack, { range: keys });
  const snapshot = await readBack.snapshot([Buffer.from(digest, 'hex').readBigUInt64LE()], keys);
  expect(snapshot.keys.size).toBe(1);
});

test.each(['PARTITION BY toDate(changed) ORDER BY _id', 'PARTITION BY _id % 2 ORDER BY (kind, _id)'])(
  'only current rows are selected from a table with %s',
  async (clauses) => {
    const day = (n: number) => at(n * 86_400);
    const documents = range(6).map((_id) => ({ _id, kind: _id % 3, changed: day(0) }));
    const { destination, sql } = await setUp(
      `(_id Int64, kind Int64, changed DateTime64(3), ${OWN}, INDEX ids _id TYPE minmax) ENGINE = ${REPLACING} ${clauses}`,
      documents,
      { request: { cursor: 'changed', isIncremental: true } },
    );
    await sql('SYSTEM STOP MERGES t');
    const later = `fromUnixTimestamp64Milli(${+day(5)})`;
    await sql(`INSERT INTO t VALUES (2, 2, ${later}, 9, 0), (3, 0, ${later}, 9, 1)`);
    const current = [documents[1], { ...documents[2], changed: day(5) }, documents[4]];
    const keys = { from: keyOf(1), before: keyOf(5) };

    const readBack = await destination.readBack({ keysOnly: false });
    const expected = await digestsOf(readBack, current);
    expect(readBack.cursorColumn).toBe('changed');
    expect(await rowsOf(readBack, { range: keys })).toEqual(expected);
    expect(await readBack.count(keys, [keyOf(3)])).toEqual([2, 1]);

    const window = { field: 'changed', before: dateCursor(+day(3)) };
    const early = await destination.readBack({ keysOnly: false, window });
    expect(await early.count(keys)).toEqual([2]);
    expect(await rowsOf(early, { keys: Batch.from(documents.slice(1, 5)) })).toEqual(expected);
  },
);

test('a Distributed table is read by ranges and keys, with the TTL of the table behind it', async () => {
  const [first, second] = (await startClickHouseCluster(2)).map(forThisTest);
  const { database, inspect, load, sql } = await direct(first.url);
  await clickhouseSql(second.url)(`CREATE DATABASE ${database}`);
  for (const { url } of [first, second])
    await clickhouseSql(
      url,
      database,
    )(
      `CREATE TABLE shard (_id Int64, at DateTime, ${OWN}) ENGINE = ${REPLACING} ORDER BY _id TTL at + INTERVAL 1 DAY`,
    );
  await sql(`CREATE TABLE t AS shard ENGINE = Distributed(${CLUSTER}, ${database}, shard, _id)`);
  const documents = range(4).map((_id) => ({ _id, at: new Date('2100-01-01') }));
  await load(documents);
  const readBack = await (await inspect(documents)).destination.readBack({ keysOnly: false });

  expect(await readBack.count({ from: keyOf(1) }, [keyOf(3)])).toEqual([2, 1]);
  const some = documents.slice(1, 3);
  expect(await rowsOf(readBack, { keys: Batch.from(some) })).toEqual(await digestsOf(readBack, some));
  const old = Batch.from([{ _id: 9, at: new Date('2001-01-01') }]);
  expect(await (await readBack.snapshot([0n])).compare(old)).toMatchObject([{ hasExpired: true }]);
});
