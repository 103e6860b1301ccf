// What the tests of rejected values share.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { at, type Scenario } from '../../support/steps.js';

export const CARD = '4111111111111111';
export const EMAIL = 'ann@example.com';

export const HASHED_KEY = [{ use: 'hash', fields: ['_id'], secret: '${PEPPER:-pepper}' }];

/** Its `amount` does not fit a `UInt8`. */
export const misfit = (_id: unknown = EMAIL, amount: unknown = CARD) => ({ _id, amount, updateDate: at(0) });

export async function listedRejects(s: Pick<Scenario, 'cli'>, job: string) {
  return (await s.cli(['rejects', 'list', job, '--json'])).json.rejects;
}

/** All that a command has printed, at the most verbose level. */
export async function printedBy(s: Scenario, ...args: string[]) {
  const { stdout, stderr } = await s.cli([...args, '--json', '--log-level', 'debug']);
  return stdout + stderr;
}

export const stateFolder = (s: { folder: string }) => join(s.folder, 'state');

/** The names of the state's files that hold `text`. It drops this process's locks on them. */
export function filesHolding(s: { folder: string }, text: string) {
  return readdirSync(stateFolder(s), { withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text))
    .map(({ name }) => name);
}
