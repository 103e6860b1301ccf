import { expect, test } from 'vitest';
import { runChaos } from '../../scripts/chaos/chaos.js';

test('killing the CLI and both servers under concurrent writes loses nothing and leaves nothing stale', async () => {
  const report = await runChaos({ seed: 1, kills: 10, documents: 1000 }, () => {});

  expect(report.violations).toEqual([]);
  expect(report.faults).toMatchObject({ killedCli: 8, killedMongodb: 1, killedClickhouse: 1 });
  expect(report.compared).toBeGreaterThan(1000);
});
