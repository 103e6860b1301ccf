// mysqlreader, postgresqlreader and clickhousereader.
import { type Draft, type Options, unlessEmpty } from '../draft.js';
import type { Entry } from '../entry.js';
import { fieldNamer, type ReaderDialect } from './translator.js';
import { connectionOf, itemsOf, statementsOf, type Table } from './sql-connection.js';
import { type Dialect, exactName, selectItem, withoutSemicolon } from './sql-names.js';

/** How to read a table. */
interface Selection {
  options: Options;
  /** The same as one query, for what is no plain table. */
  sql: (from: string) => string;
  width: number | undefined;
}

function selectionOf(parameter: Entry, dialect: Dialect): Selection {
  const [column, where, splitPk] = [parameter.at('column'), parameter.at('where'), parameter.at('splitPk')];
  const items = itemsOf(column);
  const hasStar = items.some(({ text }) => /(^|\.)\*$/.test(text));
  if (hasStar && items.length > 1) column.refuse('must have "*" alone, or name each column');

  const nameFor = fieldNamer();
  const columns = (hasStar ? [] : items).map(({ entry, text }): Draft => {
    const { name: wanted, sql } = selectItem(text, dialect);
    const name = nameFor(wanted);
    return entry.as(sql === undefined && name === wanted ? name : { name, sql: sql ?? text });
  });
  const condition = withoutSemicolon(where.text() ?? '');
  return {
    options: {
      columns: column.as(unlessEmpty(columns)),
      where: where.as(condition || undefined),
      splitBy: splitPk.as(splitPk.parsed('must name one column', (text) => exactName(text, dialect))),
    },
    sql: (from) =>
      `SELECT ${items.map(({ text }) => text).join(', ')} FROM ${from}${condition && ` WHERE (${condition})`}`,
    width: columns.length || undefined,
  };
}

/** A reader has one database, and reads each table once. */
function grouped(tables: Table[]): Table[][] {
  const groups: Table[][] = [];
  for (const table of tables) {
    const last = groups.at(-1);
    const joins =
      last?.[0]!.name &&
      table.name &&
      last[0].database === table.database &&
      !last.some(({ name }) => name === table.name);
    if (joins) last.push(table);
    else groups.push([table]);
  }
  return groups;
}

export function sqlReader(dialect: Dialect): ReaderDialect {
  return (parameter, surroundings) => {
    parameter.ignore('fetchSize', 'splitFactor', 'column', 'where', 'splitPk');
    if (parameter.at('mandatoryEncoding').isGiven)
      parameter
        .at('mandatoryEncoding')
        .warn(
          'encoding',
          "is ignored: text is read in its column's character set",
          'Convert such a column in SQL.',
        );
    let selection: Selection | undefined;
    const readers: Options[] = [];
    const singly: Options[] = [];
    let hasQueries = false;

    for (const connection of parameter.at('connection').required().list()) {
      const { server: place, tables } = connectionOf(
        parameter,
        connection,
        dialect,
        surroundings,
        dialect !== 'clickhouse',
      );
      const server = { ...place, zeroDates: dialect === 'mysql' ? 'null' : undefined };
      const queries = statementsOf(connection.at('querySql')).map((query) => ({
        ...server,
        query,
        name: 'query',
      }));
      if (queries.length > 0 === tables.length > 0) connection.refuse('needs one of `table` and `querySql`');
      hasQueries ||= queries.length > 0;
      readers.push(...queries);
      singly.push(...queries);
      if (tables.length === 0) continue;

      if (!selection) parameter.at('column').required();
      const { options, sql } = (selection ??= selectionOf(parameter, dialect));
      const readerOf = (group: Table[]): Options => {
        const { entry, text, name, database } = group[0]!;
        if (name === undefined) return { ...server, query: entry.as(sql(text)), name: 'query' };
        const names = group.map((table) => table.entry.as(table.name));
        return {
          ...server,
          database: entry.as(database),
          ...(names.length > 1 ? { tables: names } : { table: names[0] }),
          ...options,
        };
      };
      readers.push(...grouped(tables).map(readerOf));
      singly.push(...tables.map((table) => readerOf([table])));
    }
    return { readers, singly, width: hasQueries ? undefined : selection?.width };
  };
}
