// Measures the disk space that a table's rebuild needs, and how much is free.
import type { Finding, Rebuild } from '../../../../src/plugin/index.js';
import { ignoreIfForbidden } from '../../client/errors.js';
import type { Table } from '../../sql/catalog.js';
import { literal } from '../../sql/quote.js';
import type { Target } from '../target.js';

/** The new table needs the room of the old one, and as much again while its parts are merged. */
const SPACE_FACTOR = 2;

export const SPACE_UNKNOWN: Finding = {
  level: 'fatal',
  rule: 'rebuild-space',
  message: 'The ClickHouse user may not see how much disk space is free.',
  fix: 'Run: GRANT SELECT ON system.disks TO that user; GRANT SELECT ON system.storage_policies TO that user.',
};

/** Undefined if the user may not see it. */
export async function measureSpace(target: Target, old: Table, next: Table): Promise<Rebuild['space']> {
  const { server, name, options } = target;
  const ofTable = (column: string, { uuid }: Table): string =>
    `(SELECT any(${column}) FROM system.tables WHERE database = ${literal(name.database)} AND toString(uuid) = ${literal(uuid ?? '')})`;
  const bytes = (table: Table): string => `toFloat64(ifNull(${ofTable('total_bytes', table)}, 0))`;
  const policy = options.settings.storage_policy;
  const disks = `SELECT arrayJoin(disks) FROM system.storage_policies
    WHERE policy_name = ${policy === undefined ? ofTable('storage_policy', old) : literal(policy)}`;
  const query = `SELECT greatest(0, ${SPACE_FACTOR} * ${bytes(old)} - ${bytes(next)}) AS needed,
      sum(toFloat64(unreserved_space)) AS free, arraySort(groupArray(name)) AS names
    FROM system.disks WHERE name IN (${disks})`;
  const [row] =
    (await server.rows<{ needed: number; free: number; names: string[] }>(query).catch(ignoreIfForbidden)) ??
    [];
  return row && { disk: `${row.names.join(', ')} on ${server.address}`, needed: row.needed, free: row.free };
}
