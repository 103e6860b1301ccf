// Finds the materialized views that an insert into a table feeds, and where each one writes.
import type { ClickHouseServer } from '../../client/server.js';
import { catalogRows, readTable, type Table } from '../../sql/catalog.js';
import { plainName, significantTokens } from '../../sql/lexer.js';
import { displayName, type TableName } from '../../sql/quote.js';

export interface MaterializedView extends TableName {
  /** The view's query, as the server formats it. */
  select: string;
  /** The table that it writes to. Undefined if the user may not see the view or that table. */
  to: Table | undefined;
  /** The views that its own inserts feed. */
  next: MaterializedView[];
}

async function readView(
  server: ClickHouseServer,
  view: TableName,
  cluster: string | undefined,
  path: string[],
): Promise<MaterializedView[]> {
  if (path.includes(displayName(view))) return [];
  const [row] = await server.rows<{
    uuid: string;
    statement: string;
    query: string;
    dependents: TableName[];
  }>(
    `SELECT uuid, create_table_query AS statement, as_select AS query,
       arrayMap((d, t) -> map('database', d, 'name', t), dependencies_database, dependencies_table) AS dependents
     ${catalogRows('tables', view, cluster)}`,
  );
  if (!row) return [{ ...view, select: '', to: undefined, next: [] }];
  // The server starts the statement with the six tokens of `CREATE MATERIALIZED VIEW database.name`.
  const [keyword, database, dot, name] = significantTokens(row.statement).slice(6).map(plainName);
  // A refreshable view reads the table on a schedule, and sees no insert.
  if (keyword === 'REFRESH') return [];
  // A view without TO has an inner table, whose name depends on the engine of the database.
  const candidates =
    keyword === 'TO' && dot === '.'
      ? [{ database: database!, name: name! }]
      : [`.inner_id.${row.uuid}`, `.inner.${view.name}`].map((inner) => ({ ...view, name: inner }));
  let to: Table | undefined;
  for (const candidate of candidates) to ??= await readTable(server, candidate, cluster);

  const pathToNext = [...path, displayName(view)];
  const next = await Promise.all([
    ...row.dependents.map((each) => readView(server, each, cluster, pathToNext)),
    to ? readViews(server, to, pathToNext) : [],
  ]);
  return [{ ...view, select: row.query, to, next: next.flat() }];
}

/** Asks the server nothing if the table has no views. `path` holds the views that lead here, and ends a cycle. */
export async function readViews(
  server: ClickHouseServer,
  table: Table,
  path: string[] = [],
): Promise<MaterializedView[]> {
  const reads = [table, table.local ?? []]
    .flat()
    .flatMap(({ views, cluster }) => views.map((view) => readView(server, view, cluster, path)));
  return (await Promise.all(reads)).flat();
}
