// Finds what depends on a table's name: views, dictionaries, grants and row policies. All of them stay with the name.
import { ignoreUnlessTransient } from '../../../common/connection/errors.js';
import { joinTokens } from '../../../common/sql-text/lexer.js';
import { ignoreIfForbidden } from '../../client/errors.js';
import { type ClickHouseServer, jsonLines } from '../../client/server.js';
import { catalogRows, type Column } from '../../sql/catalog.js';
import { plainName, tokenize } from '../../sql/lexer.js';
import { displayName, identifier, literal, type TableName } from '../../sql/quote.js';

/** A view or a dictionary of the user's. */
export interface Reader extends TableName {
  engine: string;
  /** A view's query. For a dictionary, all of its definition. */
  text: string;
}

export interface Dependents {
  readers: Reader[];
  /** Undefined if the login may not see them. */
  hasGrants: boolean | undefined;
  hasRowPolicies: boolean | undefined;
}

/** Replaces the table's full name in a query. The server stores each view with the full names. */
function replaceName(query: string, table: TableName, replacement: string): string {
  const tokens = tokenize(query);
  for (let at = 0; at + 2 < tokens.length; at++) {
    const [database, dot, name] = tokens.slice(at, at + 3).map(plainName);
    if (database === table.database && dot === '.' && name === table.name)
      tokens.splice(at, 3, { kind: 'code', source: replacement });
  }
  return joinTokens(tokens);
}

async function findReaders(server: ClickHouseServer, table: TableName): Promise<Reader[]> {
  const loadedAfter = `SELECT arrayJoin(arrayZip(loading_dependent_database, loading_dependent_table)) ${catalogRows('tables', table)}`;
  const candidates = await server.rows<Reader>(
    `SELECT database, name, engine, if(engine = 'Dictionary', create_table_query, as_select) AS text FROM system.tables
     WHERE database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA') AND NOT startsWith(comment, 'tidemark ')
       AND (engine IN ('View', 'MaterializedView') OR (engine = 'Dictionary' AND (database, name) IN (${loadedAfter})))
     ORDER BY database, name`,
  );
  return candidates.filter(
    ({ engine, text }) => engine === 'Dictionary' || replaceName(text, table, '') !== text,
  );
}

async function hasRows(server: ClickHouseServer, from: string): Promise<boolean | undefined> {
  const rows = await server.rows(`SELECT 1 FROM ${from} LIMIT 1`).catch(ignoreIfForbidden);
  return rows && rows.length > 0;
}

export function hasRowPolicies(
  server: ClickHouseServer,
  { database, name }: TableName,
): Promise<boolean | undefined> {
  return hasRows(
    server,
    `system.row_policies WHERE database = ${literal(database)} AND table = ${literal(name)}`,
  );
}

export async function findDependents(server: ClickHouseServer, table: TableName): Promise<Dependents> {
  // A grant may also be for all names that start alike.
  const grants = `system.grants WHERE database = ${literal(table.database)} AND startsWith(${literal(table.name)}, table)`;
  return {
    readers: await findReaders(server, table),
    hasGrants: await hasRows(server, grants),
    hasRowPolicies: await hasRowPolicies(server, table),
  };
}

/** Names the grants and row policies that may depend on the name, for a message. */
export function accessRules({ hasGrants, hasRowPolicies: hasPolicies }: Dependents): string[] {
  if (hasGrants === undefined || hasPolicies === undefined)
    return [
      'any grants and row policies, which this login may not read in system.grants and system.row_policies',
    ];
  return [...(hasGrants ? ['grants'] : []), ...(hasPolicies ? ['row policies'] : [])];
}

export function describeReader(reader: Reader): string {
  const kind = { View: 'view', MaterializedView: 'materialized view' }[reader.engine] ?? 'dictionary';
  return `the ${kind} ${displayName(reader)}`;
}

/**
 * The types of the columns that a view would give if `table` had these columns. Undefined if the server cannot work
 * that out. The table need not exist, since a subquery stands in for it.
 */
export async function resultTypes(
  server: ClickHouseServer,
  { engine, text }: Reader,
  table: TableName,
  columns: readonly Column[],
): Promise<string[] | undefined> {
  if (engine === 'Dictionary') return undefined;
  const values = columns.map(
    ({ name, type }) => `materialize(defaultValueOfTypeName(${literal(type)})) AS ${identifier(name)}`,
  );
  const query = joinTokens(
    tokenize(replaceName(text, table, identifier(table.name))).filter(({ source }) => source !== 'FINAL'),
  );
  const reply = await server
    .sendLong(
      `DESCRIBE (WITH ${identifier(table.name)} AS (SELECT ${values.join(', ')}) SELECT * FROM (${query})) FORMAT JSONEachRow`,
    )
    .catch(ignoreUnlessTransient);
  return reply && jsonLines<{ type: string }>(reply).map(({ type }) => type);
}
