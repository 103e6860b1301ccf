// Questions about the rows that a table holds for one stream.
import {
  cursorType,
  type CursorValue,
  dateCursor,
  type Field,
  rank,
  SyncError,
  type Window,
} from '../../../src/plugin/index.js';
import { holdsJson, parseType } from '../sql/types.js';
import { isForbidden } from '../client/errors.js';
import { SOURCE, VERSION } from './column-names.js';
import type { ClickHouseServer } from '../client/server.js';
import { identifier, literal, qualified, displayName } from '../sql/quote.js';
import { type Column, columnNamed, type Table } from '../sql/catalog.js';
import type { Target } from './target.js';

/** What holds for the stream's rows. Undefined if the table can have none of them. */
export function ownRowsCondition(table: Table, target: Target): string | undefined {
  if (columnNamed(table, SOURCE)) return `${SOURCE} = ${literal(target.sourceLabel(table))}`;
  return table.metadata && table.sortingKey && !target.owns(table) ? undefined : '1';
}

/** Their FROM and WHERE. */
function ownRows(table: Table, target: Target): string | undefined {
  const condition = ownRowsCondition(table, target);
  return condition && `FROM ${qualified(table)} WHERE ${condition}`;
}

/** A user who may only insert gets `otherwise`. */
async function select<Row>(server: ClickHouseServer, query: string, otherwise: Row[]): Promise<Row[]> {
  return server.rows<Row>(query).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    return otherwise;
  });
}

export async function hasRowsWhere(
  server: ClickHouseServer,
  table: Table,
  condition: string,
): Promise<boolean> {
  const query = `SELECT 1 FROM ${qualified(table)} WHERE ${condition} LIMIT 1`;
  return (await select(server, query, table.hasNoRows ? [] : [{}])).length > 0;
}

export async function isEmpty(server: ClickHouseServer, table: Table, target: Target): Promise<boolean> {
  const condition = ownRowsCondition(table, target);
  return !condition || !(await hasRowsWhere(server, table, condition));
}

export async function greatestVersion(
  server: ClickHouseServer,
  table: Table,
  target: Target,
): Promise<bigint> {
  const rows = columnNamed(table, VERSION) && ownRows(table, target);
  const [row] = rows
    ? await select<{ greatest: string }>(server, `SELECT toString(max(${VERSION})) AS greatest ${rows}`, [])
    : [];
  return BigInt(row?.greatest ?? 0);
}

/** A column as the source's values compare, and the way back from its text. */
interface Comparable {
  value: string;
  limit: string;
  parse(text: string): CursorValue;
}

/** For a day or a fine time, which travel as text. Their text sorts as they do. */
function timeText(column: string, like: string, field: Field | undefined): Comparable | undefined {
  const instant = `toString(toDateTime64(${column}, ${field?.scale ?? 3}, 'UTC'))`;
  const values: Partial<Record<Field['type'], string>> = {
    date: `toString(toDate32(${column}))`,
    timestamp: `concat(replaceOne(${instant}, ' ', 'T'), 'Z')`,
  };
  const value = field && values[field.type];
  return value === undefined ? undefined : { value, limit: literal(like), parse: (text) => text };
}

/** Undefined if the column cannot be so read. */
function comparable(column: Column, like: CursorValue, field: Field | undefined): Comparable | undefined {
  const type = parseType(column.type);
  const { kind } = type.kind === 'nullable' ? type.inner : type;
  const name = identifier(column.name);
  const limit = String(rank(like));
  switch (cursorType(like)) {
    case 'date':
      if (kind !== 'date' && kind !== 'dateTime') return undefined;
      return {
        value: `toUnixTimestamp64Milli(toDateTime64(${name}, 3, 'UTC'))`,
        limit,
        parse: (text) => dateCursor(Number(text)),
      };
    case 'number':
      if (kind !== 'integer' && kind !== 'float' && kind !== 'decimal') return undefined;
      return {
        value: name,
        limit,
        parse: (text) => (/^-?\d+$/.test(text) ? { $numberLong: text } : { $numberDouble: text }),
      };
    case 'timestamp':
      return kind === 'integer'
        ? { value: name, limit, parse: (text) => ({ $timestamp: { t: Number(BigInt(text) >> 32n), i: 0 } }) }
        : undefined;
    default:
      if (typeof like === 'string' && (kind === 'date' || kind === 'dateTime'))
        return timeText(name, like, field);
      if (kind !== 'string' && kind !== 'fixedString') return undefined;
      return typeof like === 'string'
        ? { value: name, limit: literal(like), parse: (text) => text }
        : { value: name, limit: literal(limit), parse: (text) => ({ $oid: text }) };
  }
}

function columnHolding(table: Table, target: Target, field: string): Column | undefined {
  return table.columns.find((each) => target.pathsOf(each).some((path) => path.join('.') === field));
}

/** What holds for the rows in a window. Undefined if no column can tell. */
export function windowCondition(
  table: Table,
  target: Target,
  { field, from, before }: Window,
): string | undefined {
  const column = columnHolding(table, target, field);
  const ends = Object.entries({ '>=': from, '<': before }).map(([operator, end]) => {
    if (end === undefined) return '1';
    const how = column && comparable(column, end, target.typedFieldOf(column));
    return how && `${how.value} ${operator} ${how.limit}`;
  });
  return ends.includes(undefined) ? undefined : ends.join(' AND ');
}

export async function greatestCursor(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  field: string,
  atMost: CursorValue,
): Promise<CursorValue | undefined> {
  const rows = ownRows(table, target);
  if (!rows || (await isEmpty(server, table, target))) return undefined;
  const column = columnHolding(table, target, field);
  const how = column && comparable(column, atMost, target.typedFieldOf(column));
  if (!how) {
    throw SyncError.refused(
      `\`initial: destination\` needs a column of ${displayName(table)} that holds the cursor ${field} as a ${cursorType(atMost)}.`,
      'Give `initial` a value instead.',
    );
  }
  const [row] = await server.rows<{ greatest: string | null }>(
    `SELECT toString(maxOrNull(${how.value})) AS greatest ${rows} AND ${how.value} <= ${how.limit}`,
  );
  return row?.greatest == null ? undefined : how.parse(row.greatest);
}

const CONSTANT = /^(-?\d+(\.\d*)?|'(?:[^'\\]|\\.)*'|true|false|\[\])$/;

/** Rows that lack a DEFAULT's field need an insert of their own, unless that DEFAULT can be written for them. */
export async function constantDefaults(
  server: ClickHouseServer,
  columns: readonly Column[],
): Promise<Map<string, string>> {
  const constants = new Map<string, string>();
  for (const { name, type, defaultExpression } of columns) {
    if (!CONSTANT.test(defaultExpression) || holdsJson(type)) continue;
    const value = await server.send(`SELECT CAST(${defaultExpression}, ${literal(type)}) FORMAT RowBinary`);
    constants.set(name, value.toString('base64'));
  }
  return constants;
}
