// Checks that the ClickHouse user has the privileges that the job needs.
import type { Finding } from '../../../../src/plugin/index.js';
import type { ClickHouseServer } from '../../client/server.js';
import { isGranted, type Table } from '../../sql/catalog.js';
import { displayName, qualified } from '../../sql/quote.js';
import { schemaChanges } from '../schema/alter.js';
import { takesTombstones } from '../table/versions.js';
import type { Target } from '../target.js';

interface Requirement {
  privilege: string;
  /** Ends the sentence which says that the user lacks the privilege. */
  consequence?: string;
  level?: Finding['level'];
  rule?: string;
}

export async function checkPrivilege(
  server: ClickHouseServer,
  table: Table,
  { privilege, consequence, level = 'fatal', rule = 'destination-privileges' }: Requirement,
): Promise<Finding[]> {
  if (await isGranted(server, privilege, table)) return [];
  const message = `The ClickHouse user lacks ${privilege} on ${displayName(table)}${consequence ? `, ${consequence}` : ''}.`;
  return [{ level, rule, message, fix: `Run: GRANT ${privilege} ON ${qualified(table)} TO that user.` }];
}

export async function checkPrivileges(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  exists: boolean,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const check = async (requirement: Requirement): Promise<void> => {
    findings.push(...(await checkPrivilege(server, table, requirement)));
  };
  await check({ privilege: 'INSERT' });
  if (!exists) await check({ privilege: 'CREATE TABLE', consequence: 'and it does not exist' });
  await check({ privilege: 'SELECT', level: 'warning', consequence: 'so it cannot be verified' });
  if (target.request.carriesDeletes && !takesTombstones(table))
    await check({ privilege: 'SELECT, ALTER DELETE', consequence: 'so it cannot delete rows' });
  if (schemaChanges(table, target) === 'add') {
    const privilege = 'ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER COMMENT COLUMN';
    await check({ privilege, level: 'warning', consequence: 'so new fields will get no column' });
  }
  return findings;
}
