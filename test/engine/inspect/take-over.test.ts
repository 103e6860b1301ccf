import { expect, test } from 'vitest';
import { hour, mark, ordersScenario } from '../orders.js';

/** Another tool has copied the third of seven orders. */
async function filledTable() {
  const s = await ordersScenario(7, { incremental: { initial: 'destination' } });
  await s.sql(
    `CREATE TABLE orders (_id Int32, amount UInt8, updateDate DateTime64(3, 'UTC'))
     ENGINE = ReplacingMergeTree ORDER BY _id`,
  );
  await s.sql(`INSERT INTO orders SELECT 3, 3, fromUnixTimestamp64Milli(${hour(3).getTime()})`);
  return s;
}

test("`initial: destination` starts at the table's greatest value, and a reset still loads everything", async () => {
  const s = await filledTable();

  expect((await s.sync('run')).json.streams).toMatchObject([
    { passes: [{ read: 5 }], reconciled: { missing: 2 }, watermark: mark(7) },
  ]);
  await s.expectCopied();

  await s.sync('state reset', '--yes');
  expect((await s.sync('run')).json.read).toBe(7);
  await s.expectCopied();
});

test('--full sends everything, also when it first has to finish a take-over', async () => {
  const s = await filledTable();
  await s.killAt(2);

  expect((await s.sync('run', '--full')).json).toMatchObject({ status: 'succeeded', resumed: true });
  await s.expectCopied();
});
