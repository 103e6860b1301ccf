// Checks that the ClickHouse user has the privileges that the job needs.
import type { Finding } from '../../../../src/plugin/index.js';
import { formatScope, type GrantScope, isGranted, type Table } from '../../sql/catalog.js';
import { displayName } from '../../sql/quote.js';
import { schemaChanges } from '../schema/alter.js';
import { takesTombstones } from '../table/versions.js';
import type { Target } from '../target.js';
import { isOutdated, TO_REPLACE_VIEW, type ViewState } from '../view/update.js';

export interface Requirement {
  privilege: string;
  /** Ends the sentence which says that the user lacks the privilege. */
  consequence?: string;
  /** Default: the table. */
  scope?: GrantScope;
  level?: Finding['level'];
  rule?: string;
}

/** Takes a list such as `SELECT, INSERT` that is not granted as a whole, and leaves out the parts that are. */
async function missingParts({ server }: Target, privileges: string, scope: GrantScope): Promise<string> {
  const parts = privileges.split(', ');
  const granted = await Promise.all(parts.map((part) => isGranted(server, part, scope)));
  return parts.filter((_, index) => !granted[index]).join(', ') || privileges;
}

export async function checkGrants(table: Table, target: Target, required: Requirement[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  // A user may have grants for the stream's name alone. They are enough for a table of that name.
  const isNewView = target.hasView && table.uuid === null;
  const otherwise = isNewView ? " Or set `table: '{stream}'`, for a table without a view." : '';
  for (const requirement of required) {
    const {
      privilege,
      consequence,
      scope = table,
      level = 'fatal',
      rule = 'destination-privileges',
    } = requirement;
    if (await isGranted(target.server, privilege, scope)) continue;
    const missing = await missingParts(target, privilege, scope);
    const message = `The ClickHouse user lacks ${missing} on ${displayName({ ...scope, name: scope.name ?? '*' })}${consequence ? `, ${consequence}` : ''}.`;
    const fix = `Run: GRANT ${missing} ON ${formatScope(scope)} TO that user.${level === 'fatal' ? otherwise : ''}`;
    findings.push({ level, rule, message, fix });
  }
  return findings;
}

async function toChangeColumns(table: Table, { server, request }: Target): Promise<Requirement[]> {
  const columns = 'ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER COMMENT COLUMN';
  const level = 'warning';
  if (!(await isGranted(server, columns, table)))
    return [
      { privilege: `${columns}, ALTER CONSTRAINT`, level, consequence: 'so new fields will get no column' },
    ];
  // A run asks for this grant only when it must widen a column, which most runs never do.
  const consequence = 'so a run will fail when a value needs a wider column';
  return request.thorough ? [{ privilege: 'ALTER CONSTRAINT', level, consequence }] : [];
}

export async function checkPrivileges(table: Table, target: Target, exists: boolean): Promise<Finding[]> {
  const required: Requirement[] = [{ privilege: 'INSERT' }];
  if (!exists) required.push({ privilege: 'CREATE TABLE', consequence: 'and it does not exist' });
  required.push({ privilege: 'SELECT', level: 'warning', consequence: 'so it cannot be verified' });
  if (target.request.carriesDeletes && !takesTombstones(table))
    required.push({ privilege: 'SELECT, ALTER DELETE', consequence: 'so it cannot delete rows' });
  if (schemaChanges(table, target) === 'add') required.push(...(await toChangeColumns(table, target)));
  return checkGrants(table, target, required);
}

/** Checks what the view with the stream's name needs now, and what it will need when a run adds a column. */
export async function checkViewPrivileges(table: Table, target: Target, view: ViewState): Promise<Finding[]> {
  const name = displayName(view.wanted);
  const required: Requirement[] = [];
  if (!view.found) {
    const consequence = `so it cannot create the view ${name}`;
    required.push(
      { privilege: 'CREATE VIEW', scope: view.wanted, consequence },
      { privilege: 'SELECT', consequence },
    );
  }
  const willBeReplaced =
    (view.found !== undefined && isOutdated(view)) ||
    (schemaChanges(table, target) === 'add' && (await isGranted(target.server, 'ALTER ADD COLUMN', table)));
  if (willBeReplaced) {
    const consequence = `so it cannot replace the view ${name} when the table's columns change`;
    required.push({ privilege: TO_REPLACE_VIEW, scope: { database: table.database }, consequence });
  }
  return checkGrants(table, target, required);
}
