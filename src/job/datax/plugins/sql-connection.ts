// What the SQL readers and writers have in common.
import { type Draft, oneOrMore, type Options, unlessEmpty } from '../draft.js';
import type { Entry } from '../entry.js';
import { jdbcOf } from './jdbc.js';
import type { Surroundings } from './translator.js';
import {
  type Dialect,
  exactName,
  expandRange,
  splitNames,
  tableName,
  withoutSemicolon,
} from './sql-names.js';

export const MAX_TABLES = 10_000;

export interface Table {
  entry: Entry;
  /** As DataX would put it into SQL. */
  text: string;
  /** As the plugin takes it. Absent if the text is no name, but a join or a subquery. */
  name?: string;
  /** Set if it is not the URL's. */
  database?: string;
}

export interface Connection {
  server: Options;
  tables: Table[];
}

/** The items of `column`. One of its entries may hold several. */
export function itemsOf(column: Entry): { entry: Entry; text: string }[] {
  return column.list().flatMap((entry) => splitNames(entry.text() ?? '').map((text) => ({ entry, text })));
}

export function statementsOf(list: Entry, edit = (sql: string): string => sql): Draft[] {
  return list.list().map((each) => each.as(edit(withoutSemicolon(each.text() ?? ''))));
}

/** `takesHosts` is whether the plugin can try several. */
export function connectionOf(
  parameter: Entry,
  connection: Entry,
  dialect: Dialect,
  { times: { timezone, zone }, room }: Surroundings,
  takesHosts: boolean,
): Connection {
  const jdbcUrl = connection.at('jdbcUrl').required();
  const all = jdbcUrl.list().flatMap((each) => jdbcOf(each, dialect) ?? []);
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
  const statements = [...inZone, ...(first?.session ?? []), ...statementsOf(session)];
  if (dialect === 'clickhouse' && statements.length > 0)
    session.warn('session', 'is ignored, as in DataX', "Put the settings in the user's profile.");

  const table = connection.at('table');
  const tables = table.list().flatMap((entry) =>
    splitNames(entry.text() ?? '')
      .flatMap((text) => {
        const names =
          entry.parsed('gives the job more than 10,000 tables', () => expandRange(text, room.tables)) ?? [];
        room.tables -= names.length;
        return names;
      })
      .map((text): Table => {
        const { within, name } = tableName(text, dialect) ?? {};
        if (dialect !== 'postgres')
          return { entry, text, name, database: within === first?.database ? undefined : within };
        const schema = within ?? (first?.schema && exactName(first.schema, dialect));
        return { entry, text, name: name && schema ? `${schema}.${name}` : name };
      }),
  );
  return {
    tables,
    server: {
      use: dialect,
      url: jdbcUrl.as(takesHosts ? oneOrMore(urls) : urls[0]),
      username: parameter.at('username').given ?? first?.login.username,
      password: parameter.at('password').given ?? first?.login.password,
      session: dialect === 'clickhouse' ? undefined : session.as(unlessEmpty(statements)),
      timezone,
      ...first?.options,
    },
  };
}
