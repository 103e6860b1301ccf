import { expect, test } from 'vitest';
import { hour, mark, ordersScenario } from '../orders.js';

test('a reject over the limit blocks every run, until the document is corrected', async () => {
  const s = await ordersScenario(4);
  await s.put(2, 300);

  for (let run = 0; run < 2; run++) {
    const { status, json } = await s.sync('run');
    expect(status).toBe(1);
    expect(json.error).toContain('{"_id":2}: field amount: a value of type number does not fit UInt8');
    expect((await s.sync('rejects list')).json.rejects[0].reason).toMatch(/^300 does not fit/);
    expect(json.streams[0].watermark).toBeNull();
  }
  expect(await s.ids()).toContain(1);

  // The document stays behind the checkpoint, so only the retry of the reject can find it.
  await s.put(2);
  expect((await s.sync('run')).json.streams).toMatchObject([{ watermark: mark(4), unresolvedRejects: 0 }]);
  await s.expectCopied();
});

test('--error-limit lets a blocked run pass, and idle runs do not count its reject again', async () => {
  const s = await ordersScenario(3);
  await s.put(3, 300);
  expect((await s.sync('run')).status).toBe(1);

  expect((await s.sync('run', '--error-limit', '1')).json.streams).toMatchObject([{ watermark: mark(3) }]);
  expect((await s.sync('run')).json.streams).toMatchObject([
    { status: 'succeeded', read: 1, unchanged: 1, rejected: 0, unresolvedRejects: 1 },
  ]);

  await s.put(3, 301);
  expect(await s.sync('run')).toMatchObject({ status: 1, json: { rejected: 1 } });
});

test('a ratio is judged on the whole plan, and neither a second run nor a large backfill dilutes it', async () => {
  const s = await ordersScenario(10, { errorLimit: { ratio: 0.2 } });
  await s.put(1, 300);
  await s.put(2, 300);
  expect((await s.sync('run')).json).toMatchObject({ status: 'succeeded', read: 10, rejected: 2 });

  await s.put(11, 300);
  expect((await s.sync('run')).status).toBe(1);
  expect((await s.sync('run', '--from', hour(3).toISOString())).status).toBe(0);
  expect(await s.sync('run')).toMatchObject({ status: 1, json: { streams: [{ watermark: mark(10) }] } });
});

test('rejects from before a crash count against the limit of the resumed run', async () => {
  const s = await ordersScenario(6, { errorLimit: { records: 1 } });
  await s.put(1, 300);
  await s.put(6, 300);
  await s.killAt(2);
  expect(await s.shown()).toMatchObject({ unfinished: { read: 2 }, rejects: { blocking: 1 } });

  const { status, json } = await s.sync('run');

  expect(status).toBe(1);
  expect(json.error).toContain('2 documents rejected, over the error limit of 1');
});

test('a row that the server refuses is isolated, and the rest of its batch lands once', async () => {
  const s = await ordersScenario(7, {
    reader: { batchSize: 10 },
    errorLimit: { records: 2 },
    accept: ['table-duplicates'],
  });
  await s.sql(
    `CREATE TABLE orders (_id Int32, amount UInt8, updateDate DateTime64(3, 'UTC'),
     CONSTRAINT lucky CHECK amount NOT IN (2, 6)) ENGINE = MergeTree ORDER BY _id`,
  );

  expect((await s.sync('run')).json).toMatchObject({ status: 'succeeded', written: 5, rejected: 2 });
  expect((await s.sql('SELECT _id FROM orders ORDER BY _id')).map(({ _id }) => _id)).toEqual([1, 3, 4, 5, 7]);
  expect((await s.sync('rejects list')).json.rejects).toMatchObject([
    { key: { _id: 2 }, reason: expect.stringContaining('lucky') },
    { key: { _id: 6 } },
  ]);
});

test('a stream with more rejects than state may hold stops, and drops none', async () => {
  const s = await ordersScenario(0, { errorLimit: { records: 10 }, state: { maxRejects: 1 } });
  await s.put(1, 300);
  await s.put(2, 300);

  const { json } = await s.sync('run');

  expect(json.error).toContain('state.maxRejects');
  expect(await s.shown()).toMatchObject({ watermark: null, rejects: { unresolved: 2 } });
});
