// A document moves when an update changes a value that its table is sorted, partitioned or sharded by. Its new row
// then does not replace the old one, so the old one is retired with a tombstone.
import { randomUUID } from 'node:crypto';
import type { Finding } from '../../../../src/plugin/index.js';
import { collapsing } from '../table/collisions.js';
import { identityOf, takesTombstones } from '../table/identity.js';
import { insertSettings } from '../schema/insert-settings.js';
import { DELETED, SOURCE, SOURCE_KEY, VERSION } from '../column-names.js';
import { readWritersNote } from '../../sql/comments.js';
import { canBeCopied, changingInputs, placeOf, shardsAtRandom } from '../table/placement.js';
import type { ClickHouseServer } from '../../client/server.js';
import { identifier, qualified, displayName } from '../../sql/quote.js';
import { columnNamed, readTable, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { versionOf } from '../table/versions.js';
import { needsWritersNote } from '../ownership/owners.js';

const RULE = 'table-key-changes';

/** Whether rows from other sources would look like this stream's. */
const mayHaveForeignRows = (table: Table): boolean => !table.metadata && !columnNamed(table, SOURCE);

/** Whether documents can move in this table, and their old rows can be retired. */
export function retiresRows(table: Table, target: Target): boolean {
  const changing = changingInputs(placeOf(table).join(', '), table, target);
  const keepsOldRows = mayHaveForeignRows(table) && target.request.accept.includes(RULE);
  return (
    changing.length > 0 &&
    !keepsOldRows &&
    changing.every(canBeCopied) &&
    takesTombstones(table) &&
    versionOf(table) === VERSION &&
    !shardsAtRandom(table) &&
    !collapsing(table, target)
  );
}

/** Refuses to retire rows where that would take the row of another job for an old row of this one. */
export function otherSourceFindings(table: Table, target: Target): Finding[] {
  if (!mayHaveForeignRows(table) || !needsWritersNote(table, target)) return [];
  const other = Object.entries(readWritersNote(table).sources).find(
    ([label, source]) => label !== target.sourceLabel(table) && source !== target.sourceId,
  );
  if (!other) return [];
  return [
    {
      level: 'fatal',
      rule: RULE,
      message: `${displayName(table)} is also written by ${other[0]}, from another source. This job would remove each of its rows that has the key of one of this job's documents.`,
      fix: `Put a String column ${SOURCE} in the sorting key. If the jobs have no key in common, or the other is no longer in use, set \`distinctKeys: true\`.`,
    },
  ];
}

/** The server holds the keys of one statement in memory, so many rows are handled in slices. */
const ROWS_PER_SLICE = 5_000_000;
/** Each slice reads the key columns again. With a limit, the work stays proportional to the size of the table. */
const MAX_SLICES = 64;

const NEWEST = '_tidemark_newest';

/** As text, values of any type can be hashed, also NULL. */
const hashOf = (expressions: string): string => `cityHash64(toString(tuple(${expressions})))`;

/** The conditions that divide the keys of the rows that `from` names into slices. There are none without rows. */
async function slicesOf(server: ClickHouseServer, from: string, key: string): Promise<string[]> {
  const [rows] = await server.rows<{ count: string }>(`SELECT toString(count()) AS count ${from}`);
  const length = Math.min(Math.ceil(Number(rows!.count) / ROWS_PER_SLICE), MAX_SLICES);
  return Array.from({ length }, (_, slice) => (length > 1 ? `${hashOf(key)} % ${length} = ${slice}` : '1'));
}

/** Whether some key has several current rows, in a table where those may be from different sources. */
export async function hasDoubledKeys(
  server: ClickHouseServer,
  table: Table,
  target: Target,
): Promise<boolean> {
  if (!mayHaveForeignRows(table)) return false;
  const key = identityOf(table, target).key.map(identifier).join(', ');
  const from = `FROM ${qualified(table)}`;
  for (const slice of await slicesOf(server, from, key)) {
    const query = `SELECT 1 ${from} FINAL WHERE ${slice} GROUP BY ${key} HAVING count() > 1 LIMIT 1`;
    if ((await server.rows(query)).length > 0) return true;
  }
  return false;
}

/**
 * Retires the old rows of the documents that have a row of version `since` or above. It goes only by what is stored,
 * so it may be repeated, and may run beside other writes.
 *
 * A tombstone gets the version just below that of the document's newest row. FINAL compares rows across partitions,
 * so a greater version would hide the newest row too.
 */
export async function retireOldRows(
  server: ClickHouseServer,
  inspected: Table,
  target: Target,
  since: bigint,
): Promise<void> {
  // Another stream may have joined the table since it was last read. Its rows would then pass for this stream's.
  const table = (await readTable(server, inspected)) ?? inspected;
  const identity = identityOf(table, target);
  const own = `FROM ${identity.table} WHERE ${identity.source === null ? '1' : `${SOURCE} = ${identity.source}`}`;
  const key = identity.key.map(identifier).join(', ');
  const place = placeOf(table).join(', ');
  const copied = [
    ...identity.key,
    ...identity.tombstone!.placing,
    ...[SOURCE, SOURCE_KEY].filter((name) => columnNamed(table, name)),
  ]
    .map(identifier)
    .join(', ');

  for (const slice of await slicesOf(server, `${own} AND ${VERSION} >= ${since}`, key)) {
    const inSlice = ` AND ${slice}`;
    const writtenKeys = `SELECT ${key} ${own} AND ${VERSION} >= ${since}${inSlice}`;
    const movedKeys = `SELECT ${key} ${own}${since === 0n ? inSlice : ` AND (${key}) GLOBAL IN (${writtenKeys})`}
      GROUP BY ${key} HAVING min(${hashOf(place)}) != max(${hashOf(place)})`;
    const newestInEachPlace = `SELECT ${copied}, ${VERSION}, ${DELETED}, max(${VERSION}) OVER (PARTITION BY ${key}) AS ${NEWEST}
      ${own} AND (${key}) GLOBAL IN (${movedKeys})
      ORDER BY ${VERSION} DESC, ${DELETED} DESC LIMIT 1 BY ${place}`;
    await server.send(
      `INSERT INTO ${identity.table} (${copied}, ${VERSION}, ${DELETED})
       SELECT ${copied}, ${NEWEST} - 1, 1 FROM (${newestInEachPlace}) WHERE NOT ${DELETED} AND ${VERSION} < ${NEWEST}`,
      { settings: { ...insertSettings(table, target, []), insert_deduplication_token: randomUUID() } },
    );
  }
}
