import { deserialize } from 'bson';
import { expect, test } from 'vitest';
import { clockOffBy, hour, mark, ordersScenario } from '../../engine/orders.js';

test('a reject is stored whole, and clears when a later version of its document lands', async () => {
  const s = await ordersScenario(3, { errorLimit: { records: 1 } });
  await s.put(1, 'many');
  const { run } = (await s.sync('run')).json;

  const [reject] = (await s.sync('rejects list')).json.rejects;
  expect(reject).toMatchObject({ key: { _id: 1 }, status: 'tolerated', field: 'amount', run });
  expect(reject.reason).toContain('many');
  expect(deserialize(Buffer.from(reject.bson, 'base64'))).toEqual(await s.orders.findOne({ _id: 1 }));

  await s.put(1, 9, hour(4));
  await s.sync('run');
  expect((await s.sync('rejects list')).json.total).toBe(0);
  await s.expectCopied();
});

test("a retry sends each document's current state, clears those that are gone, and keeps the rest", async () => {
  const s = await ordersScenario(4, { errorLimit: { records: 3 } });
  for (const id of [1, 2, 3]) await s.put(id, 300);
  await s.sync('run');
  await s.put(1, 11);
  await s.orders.deleteOne({ _id: 2 });

  const partly = await s.sync('rejects retry');
  expect(partly).toMatchObject({ status: 1, json: { written: 1, rejected: 1 } });
  expect(partly.json.warnings).toContainEqual(expect.stringContaining('Cleared 1 reject'));

  await s.put(3, 33);
  expect((await s.sync('rejects retry')).json.streams).toMatchObject([
    { status: 'succeeded', unresolvedRejects: 0, watermark: mark(4) },
  ]);
  await s.expectCopied();
});

test('a dismissed reject no longer blocks, however long it stays in the overlap', async () => {
  const s = await ordersScenario(2);
  await s.put(2, 300);
  expect((await s.sync('run')).status).toBe(1);

  expect((await s.sync('rejects dismiss', '2', '7')).status).toBe(2);
  expect((await s.sync('rejects dismiss', '2')).json.dismissed).toBe(1);

  for (const days of [20, 40]) {
    const { json } = await s.cli(['run', s.file, '--json'], clockOffBy(days));
    expect(json.streams).toMatchObject([{ status: 'succeeded', watermark: mark(2), unresolvedRejects: 0 }]);
  }
  expect((await s.sync('rejects list', '--all')).json.rejects).toMatchObject([{ status: 'dismissed' }]);
});
