import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, dated, ids, printed, range, seed, succeed } from '../../support/steps.js';

test('no run reads below `initial`, not even a full one', async () => {
  const s = await scenario();
  await seed(s, [
    ...dated([0]),
    { _id: 1, updateDate: at(3599) },
    { _id: 2, updateDate: at(3600) },
    { _id: 3 },
  ]);
  const job = s.job({ incremental: { initial: '2024-01-01T01:00:00Z' } });
  for (const args of [[], [], ['--full']]) expect((await succeed(s, job, ...args)).read).toBe(1);
  expect(await ids(s)).toEqual([2]);
});

test('an `initial` above every document leaves no watermark below it', async () => {
  const s = await scenario();
  await seed(s, dated([0]));
  const job = s.job({ incremental: { initial: '2024-01-01T02:00:00Z' } });
  expect(await succeed(s, job)).toMatchObject({ read: 0, streams: [{ watermark: null }] });
  await seed(s, dated([1, 2]));
  await succeed(s, job);
  expect(await ids(s)).toEqual([2]);
});

test("`initial: destination` continues from the table's greatest value that is not in the future", async () => {
  const s = await scenario();
  await seed(s, dated(range(5)));
  await s.sql(`CREATE TABLE orders (_id Int32, updateDate DateTime64(3, 'Asia/Tokyo'))
    ENGINE = ReplacingMergeTree ORDER BY _id`);
  await s.sql(`INSERT INTO orders VALUES (2, '2024-01-01 11:00:00'), (9, '2099-01-01 00:00:00')`);
  const result = await succeed(s, s.job({ incremental: { initial: 'destination' }, audit: false }));
  expect(result.streams[0].watermark).toEqual(printed(at(4 * 3600)));
  expect(await ids(s)).toEqual([0, 1, 2, 3, 4, 9]);
});

test('lowering `initial` loads what lies below the old value', async () => {
  const s = await scenario();
  await seed(s, dated(range(4)));
  await succeed(s, s.job({ incremental: { initial: at(2 * 3600).toISOString() } }));

  expect((await succeed(s, s.job())).warnings).toEqual([
    expect.stringMatching(/read again.*`initial` was lowered/),
  ]);
  expect(await ids(s)).toEqual(range(4));
});
