import type { Finding } from '../../src/plugin/index.js';
import { schemaChanges } from './alter.js';
import { codeOf } from './errors.js';
import type { Server } from './server.js';
import { qualified, shown } from './sql.js';
import type { Table } from './table.js';
import type { Target } from './target.js';

const SYNTAX_ERROR = 62;

/** CHECK GRANT came with ClickHouse 24.10. An older server tells of a missing grant when it is needed. */
async function isGranted(server: Server, grant: string): Promise<boolean> {
  try {
    return (await server.send(`CHECK GRANT ${grant}`)).toString().trim() !== '0';
  } catch (error) {
    if (codeOf(error) === SYNTAX_ERROR) return true;
    throw error;
  }
}

export async function privilegeFindings(
  server: Server,
  table: Table,
  target: Target,
  exists: boolean,
): Promise<Finding[]> {
  const needs: [needed: boolean, privilege: string, level: Finding['level'], consequence: string][] = [
    [true, 'INSERT', 'fatal', ''],
    [!exists, 'CREATE TABLE', 'fatal', ', and it does not exist'],
    [true, 'SELECT', 'warning', ', so the versions in it cannot be checked'],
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
    const message = `The ClickHouse user lacks ${privilege} on ${shown(table)}${consequence}.`;
    findings.push({
      level,
      rule: 'destination-privileges',
      message,
      fix: `Run: GRANT ${grant} TO that user.`,
    });
  }
  return findings;
}
