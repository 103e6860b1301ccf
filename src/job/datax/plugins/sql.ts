// Translates DataX's readers and writers for MySQL, PostgreSQL and ClickHouse.
import { type Draft, oneOrMore, type Options, unlessEmpty } from '../draft.js';
import type { Entry } from '../entry.js';
import { parseJdbcUrl } from './jdbc.js';
import {
  type Dialect,
  exactName,
  expandRange,
  selectItem,
  splitNames,
  tableName,
  withoutSemicolon,
} from './sql-names.js';
import { fieldNamer, type JobFacts, type ReaderTranslator, type WriterTranslator } from './translator.js';

export const MAX_TABLES = 10_000;

interface Table {
  entry: Entry;
  /** The table as DataX would write it in SQL. */
  text: string;
  /** The table's name for the plugin. Absent if the text is a join or a subquery. */
  name?: string;
  /** The table's database, if it is not the one in the URL. */
  database?: string;
}

/** Lists the names or expressions in a list. One entry may hold several, separated by commas. */
function splitItems(list: Entry): { entry: Entry; text: string }[] {
  return list.texts().flatMap(({ entry, text }) => splitNames(text).map((item) => ({ entry, text: item })));
}

function translateStatements(list: Entry, edit = (sql: string): string => sql): Draft[] {
  return list.texts().map(({ entry, text }) => entry.as(edit(withoutSemicolon(text))));
}

/** `takesHosts` says whether the plugin accepts a list of hosts. */
function translateConnection(
  parameter: Entry,
  connection: Entry,
  dialect: Dialect,
  { times: { timezone, zone }, remaining }: JobFacts,
  takesHosts: boolean,
): { server: Options; tables: Table[] } {
  const jdbcUrl = connection.at('jdbcUrl').required();
  const all = jdbcUrl.list().flatMap((each) => parseJdbcUrl(each, dialect) ?? []);
  const [first] = all;
  const urls = all.flatMap((each) => each.urls);
  if (urls.length > 1 && !takesHosts)
    jdbcUrl.warn(
      'hosts',
      'names several servers, of which only the first is used',
      'Name one, or a load balancer.',
    );
  const session = parameter.at('session');
  // PostgreSQL's JDBC driver puts the session into Java's zone, in which the job's SQL then takes its times.
  const inZone = dialect === 'postgres' ? [`SET TIME ZONE '${zone}'`] : [];
  const statements = [...inZone, ...(first?.session ?? []), ...translateStatements(session)];
  if (dialect === 'clickhouse' && statements.length > 0)
    session.warn('session', 'is ignored, as in DataX', "Put the settings in the user's profile.");

  const tables = splitItems(connection.at('table')).flatMap(({ entry, text: range }) => {
    const texts =
      entry.parsed('gives the job more than 10,000 tables', () => expandRange(range, remaining.tables)) ?? [];
    remaining.tables -= texts.length;
    return texts.map((text): Table => {
      const { within, name } = tableName(text, dialect);
      if (dialect !== 'postgres')
        return { entry, text, name, database: within === first?.database ? undefined : within };
      const schema = within ?? (first?.schema && exactName(first.schema, dialect));
      return { entry, text, name: name && schema ? `${schema}.${name}` : name };
    });
  });
  const server = {
    use: dialect,
    url: jdbcUrl.as(takesHosts ? oneOrMore(urls) : urls[0]),
    username: parameter.at('username').given ?? first?.login.username,
    password: parameter.at('password').given ?? first?.login.password,
    session: dialect === 'clickhouse' ? undefined : session.as(unlessEmpty(statements)),
    timezone,
    ...first?.options,
  };
  return { server, tables };
}

/** How to read a table. */
interface Selection {
  options: Options;
  /** Builds the same selection as a query, for a join or a subquery. */
  sql: (from: string) => string;
  width: number | undefined;
}

function translateSelection(parameter: Entry, dialect: Dialect): Selection {
  const [column, where, splitPk] = [parameter.at('column'), parameter.at('where'), parameter.at('splitPk')];
  const items = splitItems(column);
  const hasStar = items.some(({ text }) => /(^|\.)\*$/.test(text));
  if (hasStar && items.length > 1) column.refuse('must have "*" alone, or name each column');

  const uniqueName = fieldNamer();
  const columns = (hasStar ? [] : items).map(({ entry, text }): Draft => {
    const { name: wanted, sql } = selectItem(text, dialect);
    const name = uniqueName(wanted);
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

/** Groups neighbouring tables that one reader can read. A reader has one database, and reads each table once. */
function groupTables(tables: Table[]): Table[][] {
  const groups: Table[][] = [];
  for (const table of tables) {
    const group = groups.at(-1) ?? [];
    const isAlike = group[0]?.name && table.name && group[0].database === table.database;
    if (isAlike && !group.some(({ name }) => name === table.name)) group.push(table);
    else groups.push([table]);
  }
  return groups;
}

export function sqlReader(dialect: Dialect): ReaderTranslator {
  return (parameter, facts) => {
    parameter.ignore('fetchSize', 'splitFactor', 'column', 'where', 'splitPk');
    const encoding = parameter.at('mandatoryEncoding').given;
    encoding?.warn(
      'encoding',
      "is ignored: text is read in its column's character set",
      'Convert such a column in SQL.',
    );
    const takesHosts = dialect !== 'clickhouse';
    let selection: Selection | undefined;
    const readers: Options[] = [];
    const separateReaders: Options[] = [];
    let hasQueries = false;

    for (const connection of parameter.at('connection').required().list()) {
      const { server, tables } = translateConnection(parameter, connection, dialect, facts, takesHosts);
      if (dialect === 'mysql') server.zeroDates = 'null';
      const queryReader = (query: Draft): Options => ({ ...server, query, name: 'query' });
      const queries = translateStatements(connection.at('querySql')).map(queryReader);
      if (queries.length > 0 === tables.length > 0) connection.refuse('needs one of `table` and `querySql`');
      hasQueries ||= queries.length > 0;
      readers.push(...queries);
      separateReaders.push(...queries);
      if (tables.length === 0) continue;

      if (!selection) parameter.at('column').required();
      const { options, sql } = (selection ??= translateSelection(parameter, dialect));
      const buildReader = (group: Table[]): Options => {
        const { entry, text, name, database } = group[0]!;
        if (name === undefined) return queryReader(entry.as(sql(text)));
        const names = group.map((table) => table.entry.as(table.name));
        const source = names.length > 1 ? { tables: names } : { table: names[0] };
        return { ...server, database: entry.as(database), ...source, ...options };
      };
      readers.push(...groupTables(tables).map(buildReader));
      separateReaders.push(...tables.map((table) => buildReader([table])));
    }
    return { readers, separateReaders, width: hasQueries ? undefined : selection?.width };
  };
}

const MODES: Record<Dialect, Record<string, string | undefined>> = {
  mysql: { insert: 'insert', 'insert ignore': 'ignore', replace: 'replace', update: 'upsert' },
  postgres: { insert: 'insert', update: 'upsert' },
  clickhouse: { insert: 'insert' },
};

/** Gives the names of the writer's columns, or none for "*". */
function columnNames(column: Entry, dialect: Dialect): string[] {
  const items = splitItems(column);
  if (items.length === 1 && items[0]!.text === '*') return [];
  const problem = 'must name a column; a constant belongs to the reader';
  const names = items.map(({ entry, text }) => entry.parsed(problem, () => exactName(text, dialect)) ?? text);
  if (new Set(names).size < names.length) column.refuse('names a column twice');
  return names;
}

function translateScript(script: Entry, { text, database }: Table): Draft {
  // The plugin runs its statements in the table's database, and DataX in the URL's.
  const isUnsure = (each: Entry): boolean => !['@table', text].some((name) => each.text()?.includes(name));
  const unsure = database === undefined ? undefined : script.list().find(isUnsure);
  unsure?.refuse("would run in the table's database, and not in the URL's; name that one in `jdbcUrl`");
  return script.as(unlessEmpty(translateStatements(script, (sql) => sql.replaceAll('@table', () => text))));
}

export function sqlWriter(dialect: Dialect): WriterTranslator {
  return (parameter, facts) => {
    parameter.ignore('batchSize', 'batchByteSize', 'preSql', 'postSql', 'username', 'password', 'session');
    const column = parameter.at('column').required();
    const names = columnNames(column, dialect);
    const mode = parameter.at('writeMode').choice(MODES[dialect]) ?? 'insert';
    const options = {
      columns: column.as(unlessEmpty(names)),
      byPosition: true,
      mode: dialect === 'clickhouse' ? undefined : parameter.at('writeMode').as(mode),
      onLoss: ['truncate', 'round'],
      emptyAsNull: parameter.at('emptyAsNull').given ?? true,
      // DataX passes a null on, and the server then stores the column's default where it can.
      nullAsDefault: true,
      formats: facts.times.formats,
    };

    const connections = parameter.at('connection').required().list();
    const writers = connections.flatMap((connection) => {
      const { server, tables } = translateConnection(parameter, connection, dialect, facts, false);
      connection.at('table').required();
      // Some of DataX's forks have the statements here.
      const script = (name: string): Entry => connection.at(name).given ?? parameter.at(name);
      connection.ignore('preSql', 'postSql');
      return tables.map((table): Options => ({
        ...server,
        database: table.entry.as(table.database),
        table: table.entry.as(table.entry.parsed('must name a table', () => table.name)),
        ...options,
        preSql: translateScript(script('preSql'), table),
        postSql: translateScript(script('postSql'), table),
      }));
    });
    return { writers, columns: names.length > 0 ? { entry: column, names } : undefined };
  };
}
