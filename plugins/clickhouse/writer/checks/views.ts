// Finds the materialized views that an insert into a table feeds, and where each one writes.
import type { ClickHouseServer } from '../../client/server.js';
import { displayName, type TableName } from '../../sql/quote.js';
import { catalogRows, readTable, type Table } from '../../sql/catalog.js';
import { significantTokens, unquote } from '../../sql/lexer.js';

export interface MaterializedView extends TableName {
  /** The view's query, as the server formats it. */
  select: string;
  /** The table that it writes to. Undefined if the user may not see the view or that table. */
  to: Table | undefined;
  /** The views that its own inserts feed. */
  next: MaterializedView[];
}

interface ViewRow {
  uuid: string;
  statement: string;
  query: string;
  dependents: TableName[];
}

/** The words after `CREATE MATERIALIZED VIEW database.name`, which is how the server starts the statement. */
function wordsAfterName({ statement }: ViewRow): string[] {
  return significantTokens(statement)
    .slice(6)
    .map(({ kind, source }) => (kind === 'quoted' ? unquote(source) : source));
}

async function readToTable(
  server: ClickHouseServer,
  view: TableName,
  row: ViewRow,
  cluster?: string,
): Promise<Table | undefined> {
  const [keyword, database, dot, name] = wordsAfterName(row);
  if (keyword === 'TO' && dot === '.')
    return readTable(server, { database: database!, name: name! }, cluster);
  // A view without TO has an inner table, whose name depends on the engine of the database.
  return (
    (await readTable(server, { ...view, name: `.inner_id.${row.uuid}` }, cluster)) ??
    (await readTable(server, { ...view, name: `.inner.${view.name}` }, cluster))
  );
}

async function readView(
  server: ClickHouseServer,
  view: TableName,
  cluster: string | undefined,
  path: string[],
): Promise<MaterializedView[]> {
  if (path.includes(displayName(view))) return [];
  const [row] = await server.rows<ViewRow>(
    `SELECT uuid, create_table_query AS statement, as_select AS query,
       arrayMap((d, t) -> map('database', d, 'name', t), dependencies_database, dependencies_table) AS dependents
     ${catalogRows('tables', view, cluster)}`,
  );
  // A refreshable view reads the table on a schedule, and sees no insert.
  if (row && wordsAfterName(row)[0] === 'REFRESH') return [];
  const to = row && (await readToTable(server, view, row, cluster));
  const pathToNext = [...path, displayName(view)];
  const next = await Promise.all([
    ...(row?.dependents ?? []).map((each) => readView(server, each, cluster, pathToNext)),
    to ? readViews(server, to, pathToNext) : [],
  ]);
  return [{ ...view, select: row?.query ?? '', to, next: next.flat() }];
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
