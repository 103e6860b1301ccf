import { Long } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../../../support/index.js';
import { column, type Scenario, succeed } from '../../../../support/steps.js';

/** The JSON type holds each of these as it is. */
const EXACT = [
  { a: ['x', false], b: [5, true], c: [1, '2'], d: [1, [2]], e: ['x', { f: 1 }], g: [[1], ['x']] },
  { a: [1, 2.5, Number.MAX_SAFE_INTEGER], b: [[1, null], []], c: [{ d: 1 }, null, {}] },
  { a: '2026-01-02', b: '2026-01-02T08:00:00+08:00', c: '007', d: ['2026-01-02'] },
];

/** It would change each of these. */
const CHANGED = [
  { a: 1, b: null },
  { a: { b: {} } },
  { a: [{ b: null }] },
  { a: [[1], null] },
  { a: [null] },
  { 'a.b': 1 },
];

const insert = (s: Scenario, values: unknown[]) =>
  s.db.collection<{ _id: number }>('orders').insertMany(values.map((data, _id) => ({ _id, data })));

const parsed = async (s: Scenario, name: string) =>
  (await column(s, `toString(${name})`)).map((text) => JSON.parse(String(text)));

const createTable = (s: Scenario) =>
  s.sql(`CREATE TABLE orders (_id Int64, data JSON, _version UInt64)
    ENGINE = ReplacingMergeTree(_version) ORDER BY _id`);

test.each([{ subdocuments: 'json' }, { overrides: { data: 'JSON' } }])(
  'with %j a document is stored as it is, or its original is in _extra',
  async (writer) => {
    const s = await scenario();
    await insert(s, [...EXACT, ...CHANGED, { a: [Long.fromString('9007199254740993'), 0.5] }]);
    const job = s.job({ incremental: null, writer });

    const { converted } = await succeed(s, job);

    const stored = await parsed(s, 'data');
    expect(stored.slice(0, EXACT.length)).toEqual(EXACT);
    expect(stored.at(-1)).toEqual({ a: [{ $numberLong: '9007199254740993' }, 0.5] });
    // What the type can hold of a document stays there to be queried.
    expect(stored[EXACT.length]).toEqual({ a: 1 });
    expect(await parsed(s, '_extra')).toEqual([
      ...EXACT.map(() => ({})),
      ...CHANGED.map((data) => ({ data })),
      {},
    ]);
    expect(converted).toEqual({ 'data: kept in _extra': CHANGED.length });
    expect((await s.cli(['verify', job])).status).toBe(0);
  },
);

test('without _extra, a document or JSON text that the type would change is a reject', async () => {
  const s = await scenario();
  await createTable(s);
  const rounded = ['{"a":0.12345678901234567890123}', '{"a":[[9007199254740993],[0.5]]}'];
  const changed = [...CHANGED, ...CHANGED.map((each) => JSON.stringify(each)), ...rounded];
  await insert(s, ['{"a":[5,true],"b":9007199254740993,"c":1.50}', ...changed]);

  const result = await succeed(s, s.job({ incremental: null, errorLimit: { records: 100 } }));

  expect(result).toMatchObject({ written: 1, rejected: changed.length });
  expect(await column(s, 'toString(data)')).toEqual(['{"a":[5,true],"b":9007199254740993,"c":1.5}']);
});

test('verify finds a row whose array items were given one type', async () => {
  const s = await scenario();
  await createTable(s);
  await insert(s, [{ a: ['x', false], b: [5, true] }]);
  const job = s.job({ incremental: null });
  await succeed(s, job);
  await s.sql(`INSERT INTO orders SELECT _id, '{"a":["x","false"],"b":[5,1]}', _version + 1 FROM orders`);

  const { status, stdout } = await s.cli(['verify', job]);

  expect(status).not.toBe(0);
  expect(stdout).toContain('data');
});
