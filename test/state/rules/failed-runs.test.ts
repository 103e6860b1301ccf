import { expect, test } from 'vitest';
import { faults, scenario } from '../../support/index.js';
import { at, dated, ids, printed, range, saved, seed, streamOf, succeed } from '../../support/steps.js';

test('a writer that fails for good leaves the watermark, and the next run delivers the rest', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated([0]));
  const job = s.job({ reader: { batchSize: 2 }, retry: { attempts: 2, delay: '1ms' } });
  await succeed(s, job);
  await seed(s, dated(range(6, 1)));

  proxy.fromInsert(2, faults.cut);
  expect(await s.run(job)).toMatchObject({ status: 1, json: { status: 'failed' } });
  expect((await saved(s, job)).watermark).toEqual(printed(at(0)));

  proxy.heal();
  expect(await succeed(s, job)).toMatchObject({ resumed: true, written: 5 });
  expect(await ids(s)).toEqual(range(7));
});

test('a reader that fails before its first document leaves the watermark', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 0, parts: 1, updateDate: at(0) }]);
  const job = s.job({ reader: { filter: { $expr: { $divide: [1, '$parts'] } } } });
  await succeed(s, job);
  await s.orders.updateMany({}, { $set: { parts: 0, updateDate: at(3600) } });

  expect(await s.run(job)).toMatchObject({
    status: 1,
    json: { read: 0, error: expect.stringContaining('the error 2 (BadValue)') },
  });
  expect((await saved(s, job)).watermark).toEqual(printed(at(0)));
});

test('a collection that fails does not hold back the others', async () => {
  const s = await scenario();
  for (const name of ['a', 'b', 'c']) await seed(s, [{ _id: 1, size: 300, updateDate: at(0) }], name);
  const streams = { b: { writer: { columns: { _id: 'Int32', size: 'UInt8' } } } };
  const job = s.job({ reader: { collections: ['*'] }, channels: 1, streams });
  const { status, json } = await s.run(job);
  expect(status).toBe(1);
  expect(streamOf(json, 'b').status).toBe('failed');

  const shown = (await s.cli(['state', 'show', job, '--json'])).json;
  const watermarks = ['a', 'b', 'c'].map((name) => streamOf(shown, name).watermark);
  expect(watermarks).toEqual([printed(at(0)), null, printed(at(0))]);
});
