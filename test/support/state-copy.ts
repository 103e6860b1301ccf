// For the tests that are not about the copy of the state, but that it would get in the way of.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Scenario } from './steps.js';

export const STATE_TABLE = '_tidemark';

/** Settings for a job's `state`, with which each state file knows only its own runs. */
export const NO_COPY = { copy: false };

/** Loses the state file and its copy. With the copy left, the next run would continue from that. */
export async function loseState(s: Pick<Scenario, 'folder' | 'sql'>) {
  rmSync(join(s.folder, 'state'), { recursive: true });
  await s.sql(`DROP TABLE IF EXISTS ${STATE_TABLE} SYNC`);
}

/** The names of the database's tables and views, in order, without the table of copies. */
export async function dataTables(s: Pick<Scenario, 'sql'>) {
  return (await s.sql('SHOW TABLES')).map(({ name }) => String(name)).filter((name) => name !== STATE_TABLE);
}
