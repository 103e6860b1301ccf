import { expect, test } from 'vitest';
import { loseState } from '../../support/state-copy.js';
import { clockOffBy, hour, ordersScenario } from '../orders.js';

test('a document that goes from A to B and back under one cursor value ends as A', async () => {
  const s = await ordersScenario(1);
  await s.sync('run');

  for (const between of [[], ['--from', hour(0).toISOString()]]) {
    await s.put(1, 2);
    await s.sync('run', ...between);
    await s.expectCopied();
    await s.put(1, 1);
    expect((await s.sync('run')).json.written).toBe(1);
    await s.expectCopied();
  }
});

test("later changes win after the host's clock steps back, following a crash, a reset or lost state", async () => {
  const s = await ordersScenario(4);
  const mishaps = [() => s.killAt(2), () => s.sync('state reset', '--yes'), () => loseState(s)];

  for (const [index, mishap] of mishaps.entries()) {
    await mishap();
    await s.put(1, 100 + index, hour(10 + index));
    expect((await s.cli(['run', s.file], clockOffBy(-1 - index))).status).toBe(0);
    await s.expectCopied();
  }
});
