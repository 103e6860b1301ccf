import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, column, dated, ids, printed, refusal, seed, succeed } from '../../support/steps.js';

test('the first run takes documents without a usable cursor, and every run counts them', async () => {
  const s = await scenario();
  await seed(s, [
    { _id: 1, updateDate: null },
    { _id: 2 },
    { _id: 3, updateDate: '2026-01-01' },
    ...dated([4]),
  ]);
  const job = s.job();
  for (const written of [4, 0]) {
    const result = await succeed(s, job);
    expect(result.written).toBe(written);
    expect(result.warnings).toContainEqual(expect.stringMatching(/^3 documents have no date in updateDate/));
  }
  expect(await ids(s)).toEqual([1, 2, 3, 4]);
});

test('a future date is copied without moving the watermark, and its correction wins', async () => {
  const s = await scenario();
  await seed(s, [{ _id: 1, note: 'wrong', updateDate: new Date('2099-01-01') }]);
  const job = s.job();
  expect(await refusal(s, job)).toContain('Every value of the cursor updateDate is in the future');
  const first = await succeed(s, s.job({ accept: ['cursor-future'] }));
  expect(first).toMatchObject({ written: 1, streams: [{ watermark: null }] });

  await seed(s, dated([2]));
  const second = await succeed(s, s.job());
  expect(second.streams[0].watermark).toEqual(printed(at(7200)));
  expect(second.warnings).toEqual([expect.stringContaining('1 document is dated in the future')]);

  await s.orders.updateOne({ _id: 1 }, { $set: { note: 'corrected', updateDate: at(9000) } });
  expect((await succeed(s, job)).warnings).toEqual([]);
  expect(await column(s, 'note')).toEqual(['corrected', 'new']);
});

test("a watermark ahead of the source's clock is moved back, with a warning and no loss", async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job();
  await succeed(s, job);
  expect((await s.cli(['state', 'set', job, '2099-01-01T00:00:00Z'])).status).toBe(0);
  const updateDate = new Date();
  await seed(s, [{ _id: 2, updateDate }]);

  const result = await succeed(s, job);
  expect(result.warnings).toEqual([expect.stringContaining("ahead of the source's clock")]);
  expect(result.streams[0].watermark).toEqual(printed(updateDate));
  expect(await ids(s)).toEqual([1, 2]);
});

test('an array in the cursor field is counted, and breaks no window', async () => {
  const s = await scenario();
  await seed(s, [...dated([1]), { _id: 2, updateDate: [at(0), at(99_000)] }]);
  const job = s.job();
  expect((await succeed(s, job)).streams[0].watermark).toEqual(printed(at(3600)));
  await seed(s, dated([3]));
  const { warnings } = await succeed(s, job);
  expect(warnings.join()).toMatch(/has held arrays.*1 document has no date/);
  expect(await ids(s)).toEqual([1, 2, 3]);
});
