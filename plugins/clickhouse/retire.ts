// A document moves when an update changes a value that its table is sorted, partitioned or sharded by. Its new row
// then does not replace the old one, so the old one is retired with a tombstone.
import { randomUUID } from 'node:crypto';
import { collapsing } from './hazards.js';
import { identityOf, takesTombstones } from './identity.js';
import { insertSettings } from './insert-settings.js';
import { DELETED, SOURCE, SOURCE_KEY, VERSION } from './layout.js';
import { canBeCopied, changingInputs, placeOf, shardsAtRandom } from './placement.js';
import type { Server } from './server.js';
import { identifier } from './sql.js';
import { columnNamed, type Table } from './table.js';
import type { Target } from './target.js';
import { versionOf } from './versions.js';

/** Whether documents can move in this table, and their old rows can be retired. */
export function retiresRows(table: Table, target: Target): boolean {
  const changing = changingInputs(placeOf(table).join(', '), table, target);
  return (
    changing.length > 0 &&
    changing.every(canBeCopied) &&
    takesTombstones(table) &&
    versionOf(table) === VERSION &&
    !shardsAtRandom(table) &&
    !collapsing(table, target)
  );
}

/** The server holds the keys of one statement in memory, so many rows are handled in slices. */
const ROWS_PER_SLICE = 5_000_000;
/** Each slice reads the key columns again. With a limit, the work stays proportional to the size of the table. */
const MAX_SLICES = 64;

const NEWEST = '_tidemark_newest';

/** As text, values of any type can be hashed, also NULL. */
const hashOf = (expressions: string): string => `cityHash64(toString(tuple(${expressions})))`;

/**
 * Retires the old rows of the documents that have a row of version `since` or above. It goes only by what is stored,
 * so it may be repeated, and may run beside other writes.
 *
 * A tombstone gets the version just below that of the document's newest row. FINAL compares rows across partitions,
 * so a greater version would hide the newest row too.
 */
export async function retireOldRows(
  server: Server,
  table: Table,
  target: Target,
  since: bigint,
): Promise<void> {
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

  const [written] = await server.rows<{ count: string }>(
    `SELECT toString(count()) AS count ${own} AND ${VERSION} >= ${since}`,
  );
  const slices = Math.min(Math.ceil(Number(written!.count) / ROWS_PER_SLICE), MAX_SLICES);
  for (let slice = 0; slice < slices; slice++) {
    const inSlice = slices > 1 ? ` AND ${hashOf(key)} % ${slices} = ${slice}` : '';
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
