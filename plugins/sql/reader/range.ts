// Splits a stream into ranges, and turns a range into SQL. Only the server compares keys, so its collations apply.
import type { Json, Slice, SplitRequest, Window } from '../../../src/plugin/index.js';
import { isOpenEnded, keysetCondition, type RangeOperator, rangesBetween } from '../../common/read/ranges.js';
import type { Dialect } from '../dialect.js';
import type { Row, TextRow } from '../types.js';
import { Cursor } from './cursor.js';
import { type SourceColumn, sortable, type Source } from './source.js';

/** No query of a plan scans more rows than this, so that each answers within the timeout. */
const MOST_ROWS = 5_000_000;
const SLICES_PER_CHANNEL = 4;

/** A point in the order of some columns: their values as the server wrote them, with bytes in hex. */
export type Point = TextRow;

/** A slice, as it is saved in state. */
export interface Range {
  window?: Window;
  /** The columns of `from` and `before`. An absent end is open. */
  by: string[];
  from?: Point;
  before?: Point;
  /** Rows are read in the order of these columns. A position is a point of them. */
  order: string[];
  /** Whether rows may tie in that order. */
  hasTies: boolean;
  /** The address that the bound was read from. */
  server: string;
}

export function toPoint(row: Row, columns: readonly SourceColumn[]): Point {
  return row.map((cell, at) => cell?.toString(columns[at]!.type.kind === 'bytes' ? 'hex' : 'utf8') ?? null);
}

/** Compares a column with a value, and treats NULL as ORDER BY does. */
function compareColumn(
  dialect: Dialect,
  column: SourceColumn,
  operator: RangeOperator,
  value: string | null,
): string {
  const { sql, type, isNullable } = column;
  const nullMatches = operator.startsWith('<') === dialect.nullsFirst;
  if (value === null) {
    if (operator.endsWith('=')) return nullMatches ? `${sql} IS NULL` : 'TRUE';
    return nullMatches ? 'FALSE' : `${sql} IS NOT NULL`;
  }
  const literal = dialect.literal(type.kind === 'bytes' ? Buffer.from(value, 'hex') : value, type);
  const comparison = `${sql} ${operator} ${literal}`;
  return isNullable && nullMatches ? `(${comparison} OR ${sql} IS NULL)` : comparison;
}

function comparePoint(source: Source, names: string[], operator: RangeOperator, point: Point): string {
  const comparisons = source
    .columnsNamed(names)
    .map(
      (column, at) => (each: RangeOperator) => compareColumn(source.dialect, column, each, point[at] ?? null),
    );
  return keysetCondition(operator, comparisons);
}

/** The conditions for the rows of a range, or for those that are left after `position`. */
export function rangeConditions(source: Source, range: Range, position?: Point): (string | undefined)[] {
  const { window, by, from, before, order, hasTies } = range;
  return [
    ...(window ? new Cursor(source, window.field).within(window) : []),
    from && comparePoint(source, by, '>=', from),
    before && comparePoint(source, by, '<', before),
    position && comparePoint(source, order, hasTies ? '>=' : '>', position),
  ];
}

/** The whole request as one range. Its `by` is empty if it must not be cut. */
function wholeRange(source: Source, { window }: SplitRequest): Range {
  const { splitBy, query } = source.options;
  const key = source.order;
  const ordered = (order: string[]): Omit<Range, 'by'> => ({
    window,
    order: [...new Set(order)],
    hasTies: key.length === 0 || !source.isKeyUnique,
    server: source.server.current,
  });
  const cursor = window && new Cursor(source, window.field);
  if (cursor && (cursor.isIndexed || (key.length === 0 && cursor.column.type.kind !== 'text'))) {
    const by = isOpenEnded(window) || !cursor.isIndexed ? [] : [window.field];
    return { ...ordered([window.field, ...key]), by };
  }
  // Each slice would run the user's query again, so a query is split only if `splitBy` asks for it.
  const by = window ? key : (splitBy ?? (query === undefined ? key : []));
  const isCut = !window || source.isIndexed(key[0]);
  return { ...ordered(key.length > 0 ? [...by, ...key] : []), by: isCut ? by : [] };
}

async function estimateRows(source: Source, whole: Range): Promise<number> {
  const { relation, options } = source;
  if (options.query !== undefined && whole.by.length === 0) return 0;
  const isWhole = !whole.window && !options.where;
  // Statistics may be stale or missing. They are used only for a large table, where counting is slow.
  if (isWhole && relation.estimate >= MOST_ROWS / 10) return relation.estimate;
  return source.count({ conditions: rangeConditions(source, whole) }, MOST_ROWS);
}

/** Steps through the rows in the server's own order, so that slices are even whatever the type and the gaps. */
async function findCuts(source: Source, whole: Range, step: number): Promise<Point[]> {
  const columns = source.columnsNamed(whole.by);
  const order = columns.map(sortable);
  const cuts: Point[] = [];
  for (;;) {
    const last = cuts.at(-1);
    const conditions = [...rangeConditions(source, whole), last && comparePoint(source, whole.by, '>', last)];
    const row = await source.fetchRow({ columns, conditions, order }, last ? step - 1 : step);
    if (!row) return cuts;
    cuts.push(toPoint(row, columns));
  }
}

export async function split(source: Source, request: SplitRequest): Promise<Slice[]> {
  const whole = wholeRange(source, request);
  const total = await estimateRows(source, whole);
  // Without an index, every slice costs a scan.
  const isIndexed = source.isIndexed(whole.by[0]);
  const even = Math.ceil(total / (request.channels * (isIndexed ? SLICES_PER_CHANNEL : 1)));
  const step = Math.max(Math.min(even, MOST_ROWS), 2 * source.options.batchSize);
  const isCut = whole.by.length > 0 && request.channels > 1 && total > step;
  const cuts = isCut ? await findCuts(source, whole, step) : [];
  return rangesBetween(cuts).map((ends, index) => ({
    range: { ...whole, ...ends } as unknown as Json,
    estimate: index < cuts.length ? step : Math.max(0, total - step * cuts.length),
  }));
}
