// Checks that the ClickHouse user has the privileges that the job needs.
import type { Finding } from '../../../../src/plugin/index.js';
import { isGranted, type Table } from '../../sql/catalog.js';
import { displayName, qualified } from '../../sql/quote.js';
import { schemaChanges } from '../schema/alter.js';
import { takesTombstones } from '../table/versions.js';
import type { Target } from '../target.js';

export interface Requirement {
  privilege: string;
  /** Ends the sentence which says that the user lacks the privilege. */
  consequence?: string;
  level?: Finding['level'];
  rule?: string;
}

export async function checkGrants(table: Table, target: Target, required: Requirement[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { privilege, consequence, level = 'fatal', rule = 'destination-privileges' } of required) {
    if (await isGranted(target.server, privilege, table)) continue;
    const message = `The ClickHouse user lacks ${privilege} on ${displayName(table)}${consequence ? `, ${consequence}` : ''}.`;
    const fix = `Run: GRANT ${privilege} ON ${qualified(table)} TO that user.`;
    findings.push({ level, rule, message, fix });
  }
  return findings;
}

export function checkPrivileges(table: Table, target: Target, exists: boolean): Promise<Finding[]> {
  const required: Requirement[] = [{ privilege: 'INSERT' }];
  if (!exists) required.push({ privilege: 'CREATE TABLE', consequence: 'and it does not exist' });
  required.push({ privilege: 'SELECT', level: 'warning', consequence: 'so it cannot be verified' });
  if (target.request.carriesDeletes && !takesTombstones(table))
    required.push({ privilege: 'SELECT, ALTER DELETE', consequence: 'so it cannot delete rows' });
  if (schemaChanges(table, target) === 'add') {
    const privilege = 'ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER COMMENT COLUMN';
    required.push({ privilege, level: 'warning', consequence: 'so new fields will get no column' });
  }
  return checkGrants(table, target, required);
}
