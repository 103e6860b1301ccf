// Removes a stream's old rows from a table and from its disk.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type Destination, type Purger, SyncError } from '../../src/plugin/index.js';
import { identityOf } from './identity.js';
import { EXTRA, OWN_COLUMNS, SOURCE, VERSION } from './layout.js';
import { fieldColumnsOf } from './mapping.js';
import type { Server } from './server.js';
import { literal, qualified, shown } from './sql.js';
import { ownRowsCondition } from './stored.js';
import { columnNamed, isWritable, type Table } from './table.js';
import type { Target } from './target.js';

const POLL_INTERVAL = 200;
/** How long a query may hold on to a replaced part before the run gives up waiting for it. */
const PART_PATIENCE = 10 * 60_000;
const LIFETIME = 'old_parts_lifetime';

/** Streams that share a table must not restore its setting while another one still waits for its parts. */
const oneAtATime = pLimit(1);

const about = ({ database, name }: Table): string =>
  `database = ${literal(database)} AND table = ${literal(name)}`;

/** A mutation may take longer than any request, so it is started and then watched. */
async function deleteRows(server: Server, table: Table, condition: string, stop: AbortSignal): Promise<void> {
  // A lightweight DELETE has only masked its rows, and the condition would not see them.
  await server.send(`ALTER TABLE ${qualified(table)} DELETE WHERE ${condition}, APPLY DELETED MASK`, {
    settings: { mutations_sync: '0' },
  });
  for (;;) {
    const unfinished = await server.rows<{ failure: string }>(
      `SELECT latest_fail_error_code_name AS failure FROM system.mutations WHERE ${about(table)} AND NOT is_done`,
    );
    if (unfinished.length === 0) return;
    const failed = unfinished.find(({ failure }) => failure !== '');
    if (failed) {
      throw new SyncError(
        'permanent',
        `The old rows of ${shown(table)} stay, since a mutation fails with ${failed.failure}.`,
        {
          fix: 'See `system.mutations` for the cause. The next run tries again.',
        },
      );
    }
    await sleep(POLL_INTERVAL, undefined, { signal: stop });
  }
}

/** The server keeps the parts that a mutation or a merge has replaced, by default for eight minutes. */
async function removeReplacedParts(server: Server, table: Table, stop: AbortSignal): Promise<void> {
  const replacedParts = async (): Promise<string[]> => {
    // Naming `_state` also lists the parts that are being deleted.
    const query = `SELECT name, _state FROM system.parts WHERE ${about(table)} AND NOT active`;
    return (await server.rows<{ name: string }>(query)).map(({ name }) => name);
  };
  const alter = (command: string): Promise<Buffer> =>
    server.send(`ALTER TABLE ${qualified(table)} ${command}`);
  const old = new Set(await replacedParts());
  // A lifetime of 0 is taken for the one that an interrupted run has left behind.
  const [, lifetime] = new RegExp(`\\b${LIFETIME} = '?([1-9]\\d*)`).exec(table.definition) ?? [];

  await alter(`MODIFY SETTING ${LIFETIME} = 0`);
  try {
    for (const deadline = Date.now() + PART_PATIENCE; Date.now() < deadline;) {
      // Dropping a partition that does not exist removes no row, but makes the server clean up at once.
      await alter(`DROP PARTITION ID 'tidemark'`).catch((error: unknown) => {
        if (SyncError.from(error).kind === 'transient') throw error;
      });
      if (!(await replacedParts()).some((name) => old.has(name))) return;
      await sleep(POLL_INTERVAL, undefined, { signal: stop });
    }
    throw new SyncError('permanent', `Parts of ${shown(table)} with old rows are still on disk.`, {
      fix: 'A long query may be using them. The next run tries again.',
    });
  } finally {
    await alter(lifetime ? `MODIFY SETTING ${LIFETIME} = ${lifetime}` : `RESET SETTING ${LIFETIME}`);
  }
}

function purgerOf(server: Server, table: Table, target: Target): Purger | undefined {
  const ownRows = ownRowsCondition(table, target);
  // Without labels, the rows of other jobs look like this stream's. A created table gets labels as soon as a second
  // job joins it, but only if it has a sorting key.
  const canTell =
    columnNamed(table, SOURCE) !== undefined || (table.note !== undefined && table.sortingKey !== '');
  if (!ownRows || !canTell || !table.engine.includes('MergeTree') || table.views.length > 0) return undefined;

  const remove = (condition: string, stop: AbortSignal): Promise<void> =>
    oneAtATime(async () => {
      await deleteRows(server, table, condition, stop);
      await removeReplacedParts(server, table, stop);
    });
  // A new tombstone copies the columns that place its row, so with such columns it could keep an old value.
  const { isVersioned, tombstone } = identityOf(table, target);
  const canWait = isVersioned && tombstone?.placing.length === 0;
  return canWait
    ? {
        when: 'after',
        removeBelow: (version, stop) => remove(`${ownRows} AND ${VERSION} < ${version}`, stop),
      }
    : { when: 'before', removeAll: (stop) => remove(ownRows, stop) };
}

/** What the engine needs to know of the rows that earlier runs have left in a table. */
export function oldRowsOf(
  server: Server,
  table: Table | undefined,
  target: Target,
): Pick<Destination, 'purger' | 'holdsOldRows' | 'hasUnfilledColumns' | 'fieldsWithoutText'> {
  if (!table) return {};
  const filled = fieldColumnsOf(table, target);
  const mayHoldFields = ({ name }: { name: string }): boolean =>
    name === EXTRA || !OWN_COLUMNS.includes(name);
  return {
    purger: purgerOf(server, table, target),
    // The tables behind its views keep their rows when this one is emptied, and a Null table is always empty.
    holdsOldRows: table.engine === 'Null' || table.views.length > 0 || undefined,
    hasUnfilledColumns: table.columns.some(
      (column) => isWritable(column) && mayHoldFields(column) && !filled.includes(column),
    ),
    // Text that does not fit another column goes to `_extra`.
    fieldsWithoutText: target
      .keyColumns(table.columns)
      .filter(({ type }) => !type.includes('String'))
      .flatMap((column) => target.keyFieldOf(column) ?? []),
  };
}
