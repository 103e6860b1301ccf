// Splits a stream into ranges of its order, and turns a range into SQL.
import { Batch, type Json, type Slice, type SplitRequest, type Window } from '../../../src/plugin/index.js';
import { toBson } from '../../common/read/cursor-value.js';
import { decodeKey, encodeKey } from '../../common/read/keys.js';
import {
  countTasks,
  cutAtQuantiles,
  isOpenEnded,
  keysetCondition,
  type RangeOperator,
  rangesBetween,
  windowConditions,
} from '../../common/read/ranges.js';
import { orderBy, type Relation, whereClause } from './relation.js';
import { selectAll } from './select.js';
import { compare, createTerm } from './term.js';

const ROWS_PER_TASK = 2_000_000;
const SAMPLED_PER_TASK = 100;

/** A point in the order of the rows: a value for each term of that order, as the text of a key. */
type Point = string;

/** A slice, as it is saved in state. `from` is inclusive and `before` exclusive. */
export interface Range {
  window?: Window;
  from?: Point;
  before?: Point;
}

/** The last row that was read. With `repeats`, more rows at the same point may follow. */
export interface Position {
  point: Point;
  repeats: boolean;
}

export function toPoint(values: readonly unknown[]): Point {
  return encodeKey(Batch.encode({ values }));
}

function comparePoint({ order }: Relation, operator: RangeOperator, point: Point): string {
  const values = Batch.from([decodeKey(point)]).row(0).values as unknown[];
  const comparisons = values
    .slice(0, order.length)
    .map((value, at) => (each: RangeOperator) => compare(order[at]!, each, value));
  return keysetCondition(operator, comparisons);
}

/** The conditions for the rows of a range, or for those that are left after `position`. */
export function rangeConditions(relation: Relation, range: Range, position?: Position): string[] {
  const { window, from, before } = range;
  const cursor = window && relation.term(window.field, 'incremental.cursor');
  return [
    window && windowConditions(window, (operator, value) => compare(cursor!, operator, toBson(value))),
    position
      ? comparePoint(relation, position.repeats ? '>=' : '>', position.point)
      : from && comparePoint(relation, '>=', from),
    before && comparePoint(relation, '<', before),
  ].flatMap((condition) => condition || []);
}

/** Counts the stored rows, before merging and `where`. Returns 0 rather than run a query or a view only for this. */
export async function estimateRows(relation: Relation, conditions: string[] = []): Promise<number> {
  const { server, table, order, stored } = relation;
  if (order.length === 0 && !table?.engine.endsWith('MergeTree')) return 0;
  const count = createTerm('count', 'toInt64(count())', 'Int64');
  const [row] = await selectAll(server, [count], `FROM ${stored} ${whereClause(conditions)}`);
  return Number(row?.[0] ?? 0);
}

export async function split(relation: Relation, request: SplitRequest, batchSize: number): Promise<Slice[]> {
  const { window, channels } = request;
  const { server, order, stored } = relation;
  const conditions = rangeConditions(relation, { window });
  const rows = await estimateRows(relation, conditions);
  const tasks = countTasks(rows, channels, { preferred: ROWS_PER_TASK, smallest: 2 * batchSize });

  let cuts: Point[] = [];
  if (tasks > 1 && order.length > 0 && !isOpenEnded(window)) {
    const isSampled = `rand64() % ${Math.ceil(rows / tasks / SAMPLED_PER_TASK)} = 0`;
    const where = whereClause([...conditions, isSampled]);
    const sample = await selectAll(server, order, `FROM ${stored} ${where}${orderBy(relation)}`);
    cuts = cutAtQuantiles(sample.length, tasks, (index) => toPoint(sample[index]!));
  }
  return rangesBetween(cuts).map((ends) => ({
    range: { window, ...ends } as Json,
    estimate: Math.round(rows / (cuts.length + 1)),
  }));
}
