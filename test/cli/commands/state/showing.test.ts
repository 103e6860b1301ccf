import { expect, test } from 'vitest';
import { faults } from '../../../support/index.js';
import { hour, mark, ordersScenario } from '../../../engine/orders.js';

test('`state show` and `runs` follow a job through a crash, an outage and a success', async () => {
  const s = await ordersScenario(6);
  await s.killAt(3);
  expect((await s.sync('state show')).json).toMatchObject({
    running: null,
    lastRun: { status: 'died' },
    streams: [{ watermark: null, syncedThrough: null, unfinished: { kind: 'first', read: 4, left: 2 } }],
  });
  expect((await s.cli(['state', 'show'])).stdout).toContain('4 documents read, about 2 left');

  s.proxy.on(() => faults.cut);
  await s.sync('run');
  s.proxy.heal();
  await s.sync('run');

  const shown = await s.shown();
  expect(shown).toMatchObject({ watermark: mark(6), unfinished: null, syncedThrough: expect.any(String) });
  expect(Date.now() - shown.watermarkAge * 1000).toBeCloseTo(hour(6).getTime(), -6);
  expect((await s.sync('runs')).json.runs).toMatchObject([
    { status: 'succeeded', written: 2 },
    { status: 'failed', error: expect.stringContaining('Cannot reach ClickHouse') },
    { status: 'died' },
  ]);
  expect((await s.cli(['runs', 'order'])).stderr).toContain('Did you mean orders?');
});
