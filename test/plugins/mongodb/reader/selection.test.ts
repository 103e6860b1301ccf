import { Long } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { dataTables } from '../../../support/state-copy.js';
import { at, dated, ids, printed, range, seed, streamOf, succeed } from '../../../support/steps.js';

test('a filter in either syntax holds in every run, and does not hold the watermark back', async () => {
  const s = await scenario();
  const filters = {
    json: { updateDate: { $lt: { $date: '2024-01-01T02:00:00Z' } } },
    shell: "{ updateDate: { $lt: ISODate('2024-01-01T02:00:00Z') }, note: /^NEW/i }",
    alternatives: { $or: [{ _id: 0 }, { note: { $regex: '^n' }, _id: { $in: [1] } }] },
    long: { big: { $numberLong: '9007199254740993' } },
  };
  const big = (id: number) => Long.fromString(id < 2 ? '9007199254740993' : '9007199254740992');
  const streams = Object.fromEntries(
    Object.entries(filters).map(([name, filter]) => [name, { reader: { filter } }]),
  );
  const job = s.job({ reader: { collections: ['*'] }, streams });

  for (const added of [range(3), [3]]) {
    const documents = dated(added).map((each) => ({ ...each, big: big(each._id) }));
    for (const name of Object.keys(filters)) await seed(s, documents, name);
    const result = await succeed(s, job);
    for (const name of Object.keys(filters)) {
      expect(await ids(s, name), name).toEqual([0, 1]);
      expect(streamOf(result, name).watermark).toEqual(printed(documents.at(-1)!.updateDate));
    }
  }
});

test('a filter that the server rejects is refused before anything is made', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const { status, json } = await s.run(s.job({ reader: { filter: { note: { $like: 'a' } } } }));
  expect([status, json.error]).toEqual([2, expect.stringContaining('$like')]);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a projection lets through only what it says, and the cursor', async () => {
  const s = await scenario();
  const projections = {
    keeps: ['note', 'meta.by'],
    drops: { secret: 0, 'meta.secret': 0 },
    parent: ['note', 'meta'],
  };
  const streams: Record<string, unknown> = {};
  for (const [name, projection] of Object.entries(projections)) {
    const meta = { at: at(0), by: 'ann', ...(name !== 'parent' && { secret: 'x' }) };
    await seed(s, [{ _id: 1, note: 'new', secret: 'x', meta }], name, 'meta.at');
    streams[name] = { reader: { projection } };
  }
  await succeed(s, s.job({ reader: { collections: ['*'] }, incremental: { cursor: 'meta.at' }, streams }));
  for (const name of Object.keys(projections)) {
    const [row] = await s.sql(`SELECT * FROM _tidemark_${name}`);
    expect(JSON.stringify(row), name).not.toContain('secret');
    expect(row!.note).toBe('new');
    expect(Object.keys(row!).filter((key) => key.startsWith('meta'))).toEqual(['meta.at', 'meta.by']);
  }
});

test('a projection that drops the document around the cursor is refused', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, meta: { at: at(0), secret: 'x' } }], 'orders', 'meta.at');
  const job = s.job({ reader: { projection: { meta: 0 } }, incremental: { cursor: 'meta.at' } });
  expect(await s.run(job)).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('drops meta, which holds the cursor meta.at') },
  });
});

test('globs and exclusions choose the streams, each with its own settings and watermark', async () => {
  const s = await scenario();
  const shops = range(12).map((n) => `shop_${n}`);
  for (const [n, name] of shops.entries()) await seed(s, dated([n]), name);
  for (const name of ['shop_tmp', 'users', 'logs']) await seed(s, dated([1]), name);
  const job = s.job({
    reader: { collections: ['shop_*', '!*_tmp', 'users'] },
    writer: { table: 'raw_{stream}' },
    streams: { users: { incremental: null, writer: { table: 'people' } } },
  });
  const first = await succeed(s, job);
  for (const [n, name] of shops.entries())
    expect(streamOf(first, name).watermark).toEqual(printed(at(n * 3600)));
  expect(new Set(await dataTables(s))).toEqual(new Set(['people', ...shops.map((name) => `raw_${name}`)]));

  await seed(s, dated([0]), 'shop_new');
  const { streams } = await succeed(s, job);
  const active = streams.filter(({ written }: { written: number }) => written > 0);
  expect(active).toMatchObject([{ stream: 'shop_new' }, { stream: 'users', watermark: null }]);
});
