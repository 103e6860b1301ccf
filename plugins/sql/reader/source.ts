import { type Field, type Selection, SyncError } from '../../../src/plugin/index.js';
import { columnName } from '../../common/read/table-options.js';
import { WallClock } from '../../common/time/wall-clock.js';
import { missingColumn } from '../../common/read/streams.js';
import type { SqlClient } from '../client/client.js';
import type { Decoding } from '../decode.js';
import { type Dialect, findByName } from '../dialect.js';
import { type Row, type SqlType, toFieldType } from '../types.js';
import type { ReaderOptions } from './options.js';
import { openRelation, type Relation } from './relation.js';

export interface SourceColumn {
  name: string;
  sql: string;
  type: SqlType;
  isNullable: boolean;
  /** Whether it is an expression of the user's. */
  isComputed: boolean;
}

interface Select {
  columns: readonly SourceColumn[];
  conditions?: readonly (string | undefined)[];
  /** Expressions, each with its direction if that is DESC. */
  order?: readonly string[];
  /** Such as `LIMIT 10`. */
  rest?: string;
  /** Set to leave out the user's `where`. */
  isUnfiltered?: boolean;
}

function defaultKey({ indexes, columns }: Relation): string[] {
  const isRequired = (name: string): boolean =>
    columns.some((each) => each.name === name && !each.isNullable);
  return indexes.find((index) => index.isUnique && index.columns.every(isRequired))?.columns ?? [];
}

/** Changes the case of column names to that in the catalog, so that they match the key and the indexes. */
function withCatalogSpelling(options: ReaderOptions, relation: Relation): ReaderOptions {
  const own = (name: string): string => findByName(relation.columns, name)?.name ?? name;
  const columns = options.columns?.map((each) => (typeof each === 'string' ? own(each) : each));
  const isComputed = (name: string): boolean =>
    columns?.some((each) => typeof each === 'object' && each.name === name) ?? false;
  const splitBy = options.splitBy?.map((name) => (isComputed(name) ? name : own(name)));
  return { ...options, columns, splitBy };
}

/** One stream with the types of its columns, as they were when it was opened. It builds the stream's queries. */
export class Source implements Decoding {
  readonly dialect: Dialect;
  readonly clock: WallClock;
  readonly zeroDates: ReaderOptions['zeroDates'];

  private constructor(
    readonly server: SqlClient,
    readonly options: ReaderOptions,
    readonly relation: Relation,
    private readonly columns: Map<string, SourceColumn>,
    private readonly listed: string[],
    readonly key: string[],
  ) {
    this.dialect = server.dialect;
    this.clock = new WallClock(options.timezone);
    this.zeroDates = options.zeroDates;
  }

  /** `extra` are columns to use besides the listed ones. No others are queried, as the user may lack the right. */
  static async open(
    server: SqlClient,
    asked: ReaderOptions,
    stream: string,
    extra: string[],
  ): Promise<Source> {
    const relation = await openRelation(server, stream, asked.query);
    const options = withCatalogSpelling(asked, relation);
    const given = options.columns ?? relation.columns.map(({ name }) => name);
    const listed = given.map(columnName);
    const twice = listed.find((name, index) => listed.indexOf(name) < index);
    if (twice !== undefined)
      throw SyncError.refused(`\`columns\` names ${twice} twice.`, 'Give one of them a `name` and `sql`.');
    const key = options.key ?? defaultKey(relation);

    const untyped = [...new Set([...listed, ...key, ...(options.splitBy ?? []), ...extra])].map((name) => {
      const computed = given[listed.indexOf(name)];
      if (typeof computed === 'object')
        return { name, sql: `(${computed.sql})`, isNullable: true, isComputed: true };
      const own = relation.columns.find((each) => each.name === name);
      if (!own) throw missingColumn(relation.name, name, relation.columns);
      const sql = `${relation.alias}.${server.dialect.quote(name)}`;
      return { name, sql, isNullable: own.isNullable, isComputed: false };
    });
    const where = options.where ? ` WHERE (${options.where})` : '';
    const expressions = untyped.map(({ sql }) => sql);
    const types = await server.fetchTypes(expressions, relation.from + where);
    const columns = new Map(untyped.map((column, at) => [column.name, { ...column, type: types[at]! }]));
    return new Source(server, options, relation, columns, listed, key);
  }

  get schema(): Field[] {
    return this.columnsNamed(this.listed).map(({ name, type, isNullable }) => {
      const field = toFieldType(type);
      const mayBeDropped = this.zeroDates === 'null' && (field.type === 'date' || field.type === 'timestamp');
      return { name, ...field, ...(!isNullable && !mayBeDropped && { required: true }) };
    });
  }

  /** Whether the server itself keeps the key unique. */
  get isKeyUnique(): boolean {
    const isRequired = (name: string): boolean =>
      this.key.includes(name) && !this.columns.get(name)!.isNullable;
    return this.relation.indexes.some(({ isUnique, columns }) => isUnique && columns.every(isRequired));
  }

  /** The key, if rows can be read in its order. */
  get order(): string[] {
    return this.columnsNamed(this.key).some(({ type }) => type.isUnordered) ? [] : this.key;
  }

  columnsNamed(names: readonly string[]): SourceColumn[] {
    return names.map((name) => this.columns.get(name)!);
  }

  isIndexed(name: string | undefined): boolean {
    const isOwn = name !== undefined && !this.columns.get(name)?.isComputed;
    return isOwn && this.relation.indexes.some(({ columns }) => columns[0] === name);
  }

  /** The columns that become the fields of a document. */
  selected({ fields, cursor, needs = [] }: Selection): SourceColumn[] {
    const listed = this.listed.filter((name) => fields?.includes(name) ?? true);
    // Without a key, a row is identified by all of its columns.
    const identity = this.key.length > 0 ? this.key : this.listed;
    return this.columnsNamed([...new Set([listed, identity, cursor ?? [], needs].flat())]);
  }

  select({ columns, conditions = [], order = [], rest, isUnfiltered }: Select): string {
    const list = columns.map(({ sql, type }) => type.readAs?.replace('?', () => sql) ?? sql);
    const all = [isUnfiltered ? undefined : this.options.where, ...conditions].filter(Boolean);
    let query = `SELECT ${list.join(', ') || '1'} FROM ${this.relation.from}`;
    if (all.length > 0) query += ` WHERE (${all.join(') AND (')})`;
    if (order.length > 0) query += ` ORDER BY ${order.join(', ')}`;
    return rest ? `${query} ${rest}` : query;
  }

  /** Returns the first row after `offset` others. */
  async fetchRow(select: Select, offset = 0): Promise<Row | undefined> {
    return (await this.server.rows(`${this.select(select)} LIMIT 1 OFFSET ${offset}`))[0];
  }

  /** Counts no further than `most`. */
  count(select: Pick<Select, 'conditions' | 'isUnfiltered'>, most: number): Promise<number> {
    const rows = this.select({ ...select, columns: [], rest: `LIMIT ${most}` });
    return this.server.number(`SELECT COUNT(*) FROM (${rows}) AS counted`);
  }
}

/** The column as an item of ORDER BY, which would read a constant expression as a column number. */
export function sortable({ sql, isComputed }: SourceColumn): string {
  return isComputed ? `COALESCE${sql}` : sql;
}
