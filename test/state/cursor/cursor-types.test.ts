import { Decimal128, Double, Long, ObjectId, Timestamp } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, ids, seed, streamOf, succeed } from '../../support/steps.js';

const epoch = (seconds: number) => at(seconds).getTime() / 1000;
const shanghai = (seconds: number) =>
  at(seconds + 8 * 3600)
    .toISOString()
    .slice(0, 19)
    .replace('T', ' ');

/** `stamp` is the cursor value of a write at so many seconds, and `watermark` is how 0 is printed. */
const TIMES = {
  timestamp: {
    stamp: (seconds: number) => new Timestamp({ t: epoch(seconds), i: 7 }),
    watermark: { $timestamp: { t: epoch(0), i: 7 } },
  },
  objectId: {
    stamp: (seconds: number) => ObjectId.createFromTime(epoch(seconds)),
    watermark: { $oid: '659200800000000000000000' },
  },
  seconds: { unit: 's', stamp: epoch, watermark: epoch(0) },
  fractions: {
    unit: 's',
    stamp: (seconds: number) => new Double(epoch(seconds) + 0.25),
    watermark: epoch(0.25),
  },
  decimals: {
    unit: 's',
    stamp: (seconds: number) => new Decimal128(`${epoch(seconds)}.5`),
    watermark: { $numberDecimal: '1704067200.5' },
  },
  milliseconds: {
    unit: 'ms',
    stamp: (seconds: number) => Long.fromNumber(epoch(seconds) * 1000),
    watermark: epoch(0) * 1000,
  },
  nanoseconds: {
    unit: 'ns',
    stamp: (seconds: number) => Long.fromString(`${epoch(seconds)}000000001`),
    watermark: { $numberLong: '1704067200000000001' },
  },
  text: {
    format: 'yyyy-MM-dd HH:mm:ss',
    timezone: 'Asia/Shanghai',
    stamp: shanghai,
    watermark: '2024-01-01 08:00:00',
  },
};

test('every kind of time cursor keeps its type, and looks back for a late write', async () => {
  const s = await scenario();
  const streams: Record<string, unknown> = {};
  for (const [name, { stamp, ...rest }] of Object.entries(TIMES)) {
    await seed(s, [{ _id: 1, meta: { at: stamp(0) } }], name, 'meta.at');
    streams[name] = { incremental: { ...rest, watermark: undefined } };
  }
  const job = s.job({
    reader: { collections: ['*'] },
    incremental: { cursor: 'meta.at' },
    streams,
    audit: false,
  });
  const first = await succeed(s, job);
  expect(first.warnings).toEqual([expect.stringMatching(/^objectId: .* sees inserts only/)]);

  for (const [name, { stamp }] of Object.entries(TIMES)) {
    const [late, tooLate] = [stamp(-60), stamp(-180)];
    await s.db.collection(name).insertMany([
      { _id: 2, meta: { at: late } },
      { _id: 3, meta: { at: tooLate } },
    ]);
  }
  const second = await succeed(s, job);
  for (const [name, { watermark }] of Object.entries(TIMES)) {
    expect(streamOf(second, name), name).toMatchObject({ watermark, written: 1, unchanged: 1 });
    expect(await ids(s, name), name).toEqual([1, 2]);
  }
});

test('a number or text that is no time re-reads ties, and the run says what to add', async () => {
  const s = await scenario();
  const stamps = { numbers: (n: number) => n + 7, texts: (n: number) => `A-000${n}` };
  for (const [name, stamp] of Object.entries(stamps)) await seed(s, [{ _id: 1, updateDate: stamp(0) }], name);
  const job = s.job({ reader: { collections: ['*'] } });
  await succeed(s, job);
  for (const [name, stamp] of Object.entries(stamps)) await seed(s, [{ _id: 0, updateDate: stamp(0) }], name);

  expect((await succeed(s, job)).warnings).toEqual([
    expect.stringMatching(/^numbers: .*late commits can be missed.*`unit`/),
    expect.stringMatching(/^texts: .*late commits can be missed.*`format`.*`timezone`/),
  ]);
  for (const name of Object.keys(stamps)) expect(await ids(s, name)).toEqual([0, 1]);
});

test('a job that declares its cursor a counter is not asked for a unit', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, updateDate: 7 }]);

  expect((await succeed(s, s.job({ incremental: { unit: 'none' } }))).warnings).toEqual([
    expect.stringMatching(/can be missed\. `sync verify --repair` copies/),
  ]);
});

test('text stamps that repeat when the clocks go back are not lost', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, updateDate: '2023-11-05 01:55:00' }]);
  const job = s.job({ incremental: { format: 'yyyy-MM-dd HH:mm:ss', timezone: 'America/New_York' } });
  await succeed(s, job);
  await seed(s, [{ _id: 2, updateDate: '2023-11-05 01:00:01' }]);
  await succeed(s, job);
  expect(await ids(s)).toEqual([1, 2]);
});

test('cursor settings that do not fit the data are refused', async () => {
  const s = await scenario();
  await seed(s, [{ updateDate: '01/02/2024' }], 'unlike');
  await seed(s, [{ updateDate: '01/02/2024' }], 'unordered');
  await seed(s, [{ updatedAt: at(0) }], 'misspelt');
  const { status, json } = await s.run(
    s.job({
      reader: { collections: ['*'] },
      streams: {
        unlike: { incremental: { format: 'yyyy-MM-dd' } },
        unordered: { incremental: { format: 'dd/MM/yyyy' } },
      },
    }),
  );
  expect(streamOf(json, 'unlike').error).toContain('does not have the format "yyyy-MM-dd"');
  expect(streamOf(json, 'unordered').error).toContain('does not give text that sorts by time');
  expect(streamOf(json, 'misspelt').error).toContain('Did you mean updatedAt?');
  expect(status).toBe(2);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});
