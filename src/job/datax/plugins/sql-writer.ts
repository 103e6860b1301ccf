// mysqlwriter, postgresqlwriter and clickhousewriter.
import { type Draft, type Options, unlessEmpty } from '../draft.js';
import type { Entry } from '../entry.js';
import type { WriterDialect } from './translator.js';
import { connectionOf, itemsOf, statementsOf, type Table } from './sql-connection.js';
import { type Dialect, exactName } from './sql-names.js';

const MODES: Record<Dialect, Record<string, string | undefined>> = {
  mysql: { insert: 'insert', 'insert ignore': 'ignore', replace: 'replace', update: 'upsert' },
  postgres: { insert: 'insert', update: 'upsert' },
  clickhouse: { insert: 'insert' },
};

/** Empty for "*". */
function namesOf(column: Entry, dialect: Dialect): string[] {
  const items = itemsOf(column);
  if (items.length === 1 && items[0]!.text === '*') return [];
  const names = items.map(
    ({ entry, text }) =>
      entry.parsed('must name a column; a constant belongs to the reader', () => exactName(text, dialect)) ??
      text,
  );
  if (new Set(names).size < names.length) column.refuse('names a column twice');
  return names;
}

function scriptOf(script: Entry, { text, database }: Table): Draft {
  // The plugin runs its statements in the table's database, and DataX in the URL's.
  const isUnsure = (each: Entry): boolean => !['@table', text].some((name) => each.text()?.includes(name));
  if (database !== undefined)
    script
      .list()
      .find(isUnsure)
      ?.refuse("would run in the table's database, and not in the URL's; name that one in `jdbcUrl`");
  return script.as(unlessEmpty(statementsOf(script, (sql) => sql.replaceAll('@table', () => text))));
}

export function sqlWriter(dialect: Dialect): WriterDialect {
  return (parameter, surroundings) => {
    parameter.ignore('batchSize', 'batchByteSize', 'preSql', 'postSql', 'username', 'password', 'session');
    const column = parameter.at('column').required();
    const names = namesOf(column, dialect);
    const mode = parameter.at('writeMode').choice(MODES[dialect]) ?? 'insert';
    const options = {
      columns: column.as(unlessEmpty(names)),
      byPosition: true,
      mode: dialect === 'clickhouse' ? undefined : parameter.at('writeMode').as(mode),
      onLoss: ['truncate', 'round'],
      emptyAsNull: parameter.at('emptyAsNull').given ?? true,
      // DataX passes a null on, and the server then stores the column's default where it can.
      nullAsDefault: true,
      formats: surroundings.times.formats,
    };

    const writers = parameter
      .at('connection')
      .required()
      .list()
      .flatMap((connection) => {
        const { server, tables } = connectionOf(parameter, connection, dialect, surroundings, false);
        connection.at('table').required();
        // Some of DataX's forks have the statements here.
        const script = (name: string): Entry => connection.at(name).given ?? parameter.at(name);
        connection.ignore('preSql', 'postSql');
        return tables.map((table): Options => ({
          ...server,
          database: table.entry.as(table.database),
          table: table.entry.as(table.entry.parsed('must name a table', () => table.name)),
          ...options,
          preSql: scriptOf(script('preSql'), table),
          postSql: scriptOf(script('postSql'), table),
        }));
      });
    return { writers, columns: names.length > 0 ? { entry: column, names } : undefined };
  };
}
