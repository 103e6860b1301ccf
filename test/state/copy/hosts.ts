// What the tests of the state's copy share. A host is a state file of its own, so a new name is an empty disk.
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Scenario } from '../../support/steps.js';

export const stateFile = (s: Scenario, host: string) => join(s.folder, host, 'sync.db');

/** The flags that make a command run on that host. */
export const on = (s: Scenario, host: string) => ['--state', stateFile(s, host)];

/** Runs a command such as `state show` on a host, with --json. */
export const commandOn = (s: Scenario, host: string, command: string, job: string, ...args: string[]) =>
  s.cli([...command.split(' '), job, ...args, ...on(s, host), '--json']);

/** Like `commandOn`, for a command that must succeed. Gives its result. */
export async function resultOn(s: Scenario, host: string, command: string, job: string, ...args: string[]) {
  const { status, json } = await commandOn(s, host, command, job, ...args);
  expect({ status, error: json.error ?? null }).toEqual({ status: 0, error: null });
  return json;
}

/** Every value that the table of copies has ever been sent, as far as it has not merged them away. */
export async function copyText(s: Scenario) {
  return JSON.stringify(await s.sql('SELECT * FROM _tidemark'));
}

/** The copy's record of one stream, if it has one. */
export async function copiedStream(s: Scenario, name = 'orders') {
  const query = `SELECT value FROM _tidemark FINAL WHERE kind = 'stream' AND name = '${name}'`;
  const [row] = await s.sql(query).catch(() => []);
  return row && JSON.parse(row.value);
}

/** Heartbeats and checkpoints are written so often that a test need not wait for them. */
export const QUICK = { checkpointInterval: '0s', lockTimeout: '1500ms' };
