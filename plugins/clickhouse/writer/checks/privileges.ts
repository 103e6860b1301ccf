import type { Finding } from '../../../../src/plugin/index.js';
import { schemaChanges } from '../schema/alter.js';
import { codeOf } from '../../client/errors.js';
import { takesTombstones } from '../table/identity.js';
import { VERSION } from '../column-names.js';
import type { ClickHouseServer } from '../../client/server.js';
import { qualified, displayName } from '../../sql/quote.js';
import { versionOf } from '../table/versions.js';
import type { Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

const SYNTAX_ERROR = 62;

/** CHECK GRANT came with ClickHouse 24.10. An older server tells of a missing grant when it is needed. */
export async function isGranted(server: ClickHouseServer, grant: string): Promise<boolean> {
  try {
    return (await server.send(`CHECK GRANT ${grant}`)).toString().trim() !== '0';
  } catch (error) {
    if (codeOf(error) === SYNTAX_ERROR) return true;
    throw error;
  }
}

export async function privilegeFindings(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  exists: boolean,
): Promise<Finding[]> {
  const needs: [needed: boolean, privilege: string, level: Finding['level'], consequence: string][] = [
    [true, 'INSERT', 'fatal', ''],
    [!exists, 'CREATE TABLE', 'fatal', ', and it does not exist'],
    [true, 'SELECT', 'warning', ', so it cannot be verified'],
    [
      target.request.carriesDeletes === true && !takesTombstones(table),
      'SELECT, ALTER DELETE',
      'fatal',
      ', so it cannot delete rows',
    ],
    [
      schemaChanges(table, target) === 'add',
      'ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER COMMENT COLUMN',
      'warning',
      ', so new fields will get no column',
    ],
  ];
  const findings: Finding[] = [];
  for (const [needed, privilege, level, consequence] of needs) {
    const grant = `${privilege} ON ${qualified(table)}`;
    if (!needed || (await isGranted(server, grant))) continue;
    const message = `The ClickHouse user lacks ${privilege} on ${displayName(table)}${consequence}.`;
    findings.push({
      level,
      rule: 'destination-privileges',
      message,
      fix: `Run: GRANT ${grant} TO that user.`,
    });
  }
  return findings;
}

/**
 * Made on every run, for the jobs that would leave wrong rows if they could not read the table.
 * `hasUnknownRows` is whether the table has rows of this stream that its state does not know of.
 */
export async function selectFindings(
  server: ClickHouseServer,
  table: Table,
  { retires, hasUnknownRows }: { retires: boolean; hasUnknownRows: boolean },
): Promise<Finding[]> {
  const grant = `SELECT ON ${qualified(table)}`;
  const needsVersions = hasUnknownRows && versionOf(table) === VERSION;
  if (!(retires || needsVersions) || (await isGranted(server, grant))) return [];
  const consequence = retires
    ? 'the old row of a document that moves in its order or partitions cannot be retired'
    : 'the rows that it has already may have greater versions, and win over new ones';
  return [
    {
      level: 'fatal',
      rule: retires ? 'table-key-changes' : 'table-version',
      message: `The ClickHouse user lacks SELECT on ${displayName(table)}, so ${consequence}.`,
      fix: `Run: GRANT ${grant} TO that user.`,
    },
  ];
}
