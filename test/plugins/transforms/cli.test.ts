import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';

test('a chain of steps runs from a job, and passes only what changed for it', async () => {
  const { orders, job, run, sql, folder } = await scenario();
  const minutesAgo = (minutes: number) => new Date(Date.now() - minutes * 60_000);
  await orders.insertMany(
    [0, 1, 2, 3].map((n) => ({
      n,
      amount: 10 * n,
      to: [{ mail: `ann${n}@example.org` }],
      updateDate: minutesAgo(60),
    })),
  );
  const file = job({
    errorLimit: { records: 1 },
    transform: [
      { use: 'filter', where: '{ $expr: { $gt: ["$amount", 0] } }' },
      { use: 'changed', ignore: ['updateDate'] },
      { use: 'script', file: 'total.cjs', options: { rate: 2 } },
      { use: 'mask', fields: ['to.mail'], email: true },
      { use: 'select', fields: ['total', { name: 'mail', from: 'to.mail', join: ';' }], keepKey: true },
      { use: 'pad', index: 0, side: 'left', length: 4, text: 0 },
    ],
  });
  writeFileSync(
    join(folder, 'jobs/total.cjs'),
    `module.exports = (order, { options }) => {
      if (order.n === 3) throw new Error('no rate');
      return { ...order, total: order.amount * options.rate };
    };`,
  );
  expect((await run(file)).json).toMatchObject({
    status: 'succeeded',
    read: 4,
    written: 2,
    filtered: 1,
    rejected: 1,
  });

  await orders.deleteOne({ n: 3 });
  await orders.updateOne({ n: 1 }, { $set: { updateDate: minutesAgo(1) } });
  await orders.updateOne({ n: 2 }, { $set: { updateDate: minutesAgo(1), amount: 21 } });
  expect((await run(file)).json).toMatchObject({ status: 'succeeded', written: 1, filtered: 1 });
  expect(await sql('SELECT total, mail FROM orders FINAL ORDER BY total')).toEqual([
    { total: '0020', mail: 'a***@example.org' },
    { total: '0042', mail: 'a***@example.org' },
  ]);
});
