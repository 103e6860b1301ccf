// Queries about the rows that a table holds for one stream.
import {
  cursorType,
  type CursorValue,
  dateCursor,
  type Field,
  rank,
  type Window,
} from '../../../src/plugin/index.js';
import { type CursorComparison, fetchGreatestUpTo } from '../../common/write/greatest-cursor.js';
import { holdsJson, parseType } from '../sql/types.js';
import { isForbidden } from '../client/errors.js';
import { SOURCE, VERSION } from '../sql/column-names.js';
import type { ClickHouseServer } from '../client/server.js';
import { identifier, literal, qualified, displayName } from '../sql/quote.js';
import { type Column, columnNamed, type Table } from '../sql/catalog.js';
import type { Target } from './target.js';

/** The SQL condition for the stream's rows. It is undefined if the table cannot have any of them. */
export function ownRowsCondition(table: Table, target: Target): string | undefined {
  if (columnNamed(table, SOURCE)) return `${SOURCE} = ${literal(target.sourceLabel(table))}`;
  return table.metadata && table.sortingKey && !target.owns(table) ? undefined : '1';
}

/** The FROM and WHERE clauses for the stream's rows. */
function ownRows(table: Table, target: Target): string | undefined {
  const condition = ownRowsCondition(table, target);
  return condition && `FROM ${qualified(table)} WHERE ${condition}`;
}

/** Returns `fallback` if the user may only insert, and not select. */
async function selectIfAllowed<Row>(
  server: ClickHouseServer,
  query: string,
  fallback: Row[],
): Promise<Row[]> {
  return server.rows<Row>(query).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    return fallback;
  });
}

export async function hasRowsWhere(
  server: ClickHouseServer,
  table: Table,
  condition: string,
): Promise<boolean> {
  const query = `SELECT 1 FROM ${qualified(table)} WHERE ${condition} LIMIT 1`;
  return (await selectIfAllowed(server, query, table.hasNoRows ? [] : [{}])).length > 0;
}

export async function isEmpty(server: ClickHouseServer, table: Table, target: Target): Promise<boolean> {
  const condition = ownRowsCondition(table, target);
  return !condition || !(await hasRowsWhere(server, table, condition));
}

export async function fetchGreatestVersion(
  server: ClickHouseServer,
  table: Table,
  target: Target,
): Promise<bigint> {
  const rows = columnNamed(table, VERSION) && ownRows(table, target);
  const [row] = rows
    ? await selectIfAllowed<{ greatest: string }>(
        server,
        `SELECT toString(max(${VERSION})) AS greatest ${rows}`,
        [],
      )
    : [];
  return BigInt(row?.greatest ?? 0);
}

/** Dates and times finer than a millisecond travel as text, which sorts in the order of time. */
function compareAsTimeText(
  column: string,
  cursor: string,
  field: Field | undefined,
): CursorComparison | undefined {
  const instant = `toString(toDateTime64(${column}, ${field?.scale ?? 3}, 'UTC'))`;
  const values: Partial<Record<Field['type'], string>> = {
    date: `toString(toDate32(${column}))`,
    timestamp: `concat(replaceOne(${instant}, ' ', 'T'), 'Z')`,
  };
  const value = field && values[field.type];
  return value === undefined ? undefined : { value, limit: literal(cursor), parse: (text) => text };
}

/** Returns undefined if the column's type cannot be compared with this cursor value. */
function compareToCursor(
  column: Column,
  cursor: CursorValue,
  field: Field | undefined,
): CursorComparison | undefined {
  const type = parseType(column.type);
  const { kind } = type.kind === 'nullable' ? type.inner : type;
  const name = identifier(column.name);
  const limit = String(rank(cursor));
  switch (cursorType(cursor)) {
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
      if (typeof cursor === 'string' && (kind === 'date' || kind === 'dateTime'))
        return compareAsTimeText(name, cursor, field);
      if (kind !== 'string' && kind !== 'fixedString') return undefined;
      return typeof cursor === 'string'
        ? { value: name, limit: literal(cursor), parse: (text) => text }
        : { value: name, limit: literal(limit), parse: (text) => ({ $oid: text }) };
  }
}

function columnHolding(table: Table, target: Target, field: string): Column | undefined {
  return table.columns.find((each) => target.pathsOf(each).some((path) => path.join('.') === field));
}

/** The SQL condition for the rows in a window. It is undefined if no column holds the cursor in a comparable form. */
export function windowCondition(
  table: Table,
  target: Target,
  { field, from, before }: Window,
): string | undefined {
  const column = columnHolding(table, target, field);
  const ends = Object.entries({ '>=': from, '<': before }).map(([operator, end]) => {
    if (end === undefined) return '1';
    const comparison = column && compareToCursor(column, end, target.typedFieldOf(column));
    return comparison && `${comparison.value} ${operator} ${comparison.limit}`;
  });
  return ends.includes(undefined) ? undefined : ends.join(' AND ');
}

export async function fetchGreatestCursor(
  server: ClickHouseServer,
  table: Table,
  target: Target,
  field: string,
  atMost: CursorValue,
): Promise<CursorValue | undefined> {
  const rows = ownRows(table, target);
  if (!rows || (await isEmpty(server, table, target))) return undefined;
  const column = columnHolding(table, target, field);
  const compare = (): CursorComparison | undefined =>
    column && compareToCursor(column, atMost, target.typedFieldOf(column));
  const wanted = { table: displayName(table), field, form: `a ${cursorType(atMost)}` };
  return fetchGreatestUpTo(compare, wanted, async (value, bound) => {
    const query = `SELECT toString(maxOrNull(${value})) AS greatest ${rows} AND ${bound}`;
    return (await server.rows<{ greatest: string | null }>(query))[0]?.greatest;
  });
}

const CONSTANT = /^(-?\d+(\.\d*)?|'(?:[^'\\]|\\.)*'|true|false|\[\])$/;

/**
 * Returns the bytes, as base64, of each DEFAULT that is a constant. The encoder writes them for rows that lack the
 * field, which would otherwise need an insert of their own.
 */
export async function fetchConstantDefaults(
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
