import { expect } from 'vitest';
import { type Scenario, succeed } from '../../support/steps.js';

/** Runs `sync init` on the scenario's database. The URLs are in its variables. */
export const init = (s: Scenario, ...args: string[]) => s.cli(['init', '--database', s.database, ...args]);

/** Every job that `sync init` writes must pass this. `change` runs between the two runs. */
export async function checkAndRunTwice(s: Scenario, job: string, change?: () => Promise<unknown>) {
  const { status, stdout } = await s.cli(['check', job]);
  expect(status, stdout).toBe(0);
  await succeed(s, job);
  await change?.();
  await succeed(s, job);
}
