import { Long } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, column, seed, streamOf, succeed } from '../../support/steps.js';

test('a Long beyond 2^53 is exact in Int64 and in JSON text, and missing fields shift nothing', async () => {
  const s = await scenario();
  const big = Long.fromString('9007199254740993');
  await seed(s, [{ _id: 1, a: 1, c: 3, big, inner: { big }, updateDate: at(0) }]);
  await s.sql(`CREATE TABLE orders (_id Int32, a Int32, b Nullable(Int32), d Int32 DEFAULT 7, c Int32,
    big Int64, inner String) ENGINE = ReplacingMergeTree ORDER BY _id`);
  await succeed(s, s.job());
  expect(await s.sql('SELECT * FROM orders')).toEqual([
    {
      _id: 1,
      a: 1,
      b: null,
      d: 7,
      c: 3,
      big: '9007199254740993',
      inner: expect.stringContaining('9007199254740993'),
    },
  ]);
});

test('times keep their instant when the process, the server and the column are in three zones', async () => {
  const s = await scenario({ clickhouse: { timezone: 'America/Los_Angeles' } });
  const updateDate = at(0.123);
  await seed(s, [{ _id: 1, updateDate }]);
  s.env.TZ = 'Asia/Kathmandu';
  const columns = {
    _id: 'Int32',
    updateDate: "DateTime64(3, 'Europe/Berlin')",
    zoneless: { from: 'updateDate', type: 'DateTime64(3)' },
  };
  await succeed(s, s.job({ writer: { columns } }));
  for (const name of ['updateDate', 'zoneless'])
    expect(await column(s, `toUnixTimestamp64Milli(${name})`)).toEqual([updateDate.getTime()]);
});

test('a value that does not fit is rejected, naming the document, field, value and type', async () => {
  const s = await scenario();
  const misfits = { wide: [300, 'UInt8'], unknown: ['lost', "Enum8('paid' = 1)"], fraction: [1.5, 'Int64'] };
  const streams: Record<string, unknown> = {};
  for (const [name, [size, type]] of Object.entries(misfits)) {
    await seed(s, [{ _id: 'order-7', size, updateDate: at(0) }], name);
    streams[name] = { writer: { columns: { _id: 'String', size: type } } };
  }
  const job = s.job({ reader: { collections: ['*'] }, streams });
  const { status, json } = await s.run(job);
  expect(status).toBe(1);
  const listed = { streams: (await s.cli(['rejects', 'list', job, '--json'])).json.rejects };
  for (const [name, [size, type]] of Object.entries(misfits)) {
    for (const part of ['order-7', 'size', type]) expect(streamOf(json, name).error).toContain(String(part));
    expect(streamOf(listed, name).reason).toContain(`${JSON.stringify(size)} does not fit`);
    expect(await column(s, '_id', name)).toEqual([]);
  }
});
