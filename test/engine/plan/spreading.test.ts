import { expect, test } from 'vitest';
import { interleaveByResource } from '../../../src/engine/plan/planner.js';
import { scenario } from '../../support/index.js';
import { dated, ids, range, seed, succeed } from '../../support/steps.js';

test('tasks take turns among resources, and keep their order within each', () => {
  const tasks = ['a1', 'a2', 'a3', 'b1', 'b2', 'c1'].map((name) => ({ name, resource: name[0] }));
  expect(interleaveByResource(tasks).map(({ name }) => name)).toEqual(['a1', 'b1', 'c1', 'a2', 'b2', 'a3']);
});

test('tasks are even although nearly all keys lie in a sliver of their range', async () => {
  const s = await scenario();
  const keys = [...range(19_990), ...range(10).map((n) => (n + 1) * 100_000_000)];
  await seed(
    s,
    dated(keys).map((each, n) => ({ ...each, updateDate: new Date(n) })),
  );
  const { json } = await s.cli(['plan', s.job({ reader: { batchSize: 500 }, channels: 4 }), '--json']);

  const sizes = json.streams[0].tasks.map(({ query }: { query: string }) => {
    const { min, max } = JSON.parse(query);
    return keys.filter(
      (key) => key >= (min?._id ?? 0) && key < (typeof max?._id === 'number' ? max._id : Infinity),
    ).length;
  });
  expect(sizes).toHaveLength(4);
  // The server draws the sample. These limits are over six standard deviations from the even share.
  expect(Math.min(...sizes)).toBeGreaterThan(3000);
  expect(Math.max(...sizes)).toBeLessThan(7000);
});

test.each([0, 1])(
  'a speed limit makes batches small, and loses nothing, with %i threads',
  async (threads) => {
    const s = await scenario();
    const proxy = await s.proxyClickHouse();
    await seed(s, dated(range(400)));
    const result = await succeed(s, s.job({ speed: { records: 400 }, threads }));

    expect(result.written).toBe(400);
    expect(proxy.inserts).toHaveLength(4);
    expect(await ids(s)).toEqual(range(400));
  },
);
