// What a stream's rows are selected from: a table, or the user's query.
import { SyncError } from '../../../src/plugin/index.js';
import { type CatalogTable, qualified } from '../dialect.js';
import { suggestion } from '../client/errors.js';
import type { SqlClient } from '../client/client.js';

export interface Relation extends Pick<CatalogTable, 'instance' | 'estimate' | 'columns' | 'indexes'> {
  /** Names it in state and in messages. */
  name: string;
  /** Absent for a query. */
  stamp?: CatalogTable['stamp'];
  /** What follows FROM. */
  from: string;
  /** What its columns are qualified by. */
  alias: string;
}

export async function tableRelation(server: SqlClient, stream: string): Promise<Relation> {
  const { dialect, database } = server;
  const name = dialect.tableName(stream);
  const table = await dialect.table(server.ask, name);
  if (!table)
    throw new SyncError('refused', `The database ${database} has no table named ${stream}.`, {
      fix: suggestion(stream, await dialect.tables(server.ask)),
      code: 'stream-missing',
    });
  const from = qualified(dialect, { ...name, schema: table.schema });
  return { ...table, name: `${database}.${stream}`, from, alias: from };
}

/** A column without a usable name is `column_N`, and a second `id` is `id_2`. */
function distinctNames(given: string[], isName: (name: string) => boolean): string[] {
  const taken = new Set<string>();
  const isReserved = (name: string): boolean =>
    given.some((each) => each.toLowerCase() === name.toLowerCase());
  return given.map((each, index) => {
    const base = each !== '?column?' && isName(`${each}_99`) && isName(each) ? each : `column_${index + 1}`;
    let name = base;
    for (let copy = 2; taken.has(name.toLowerCase()) || (name !== each && isReserved(name)); copy++)
      name = `${base}_${copy}`;
    taken.add(name.toLowerCase());
    return name;
  });
}

export async function queryRelation(server: SqlClient, stream: string, query: string): Promise<Relation> {
  const { dialect, database } = server;
  const given = await server.transaction((send) => send((connection) => connection.names(query)));
  const names = distinctNames(given, (name) => dialect.isName(name));
  const isRenamed = names.some((name, index) => name !== given[index]);
  const list = isRenamed ? ` (${names.map((name) => dialect.quote(name)).join(', ')})` : '';
  return {
    name: `the query ${stream} in ${database}`,
    from: `(${query}) AS source${list}`,
    alias: 'source',
    instance: null,
    estimate: 0,
    columns: names.map((name) => ({ name, isNullable: true })),
    indexes: [],
  };
}
