import type { Json, Slice, SplitRequest } from '../../../src/plugin/index.js';
import type { ClickHouseServer } from '../client/server.js';
import { conditionsOf, orderBy, pointOf, type Range, whereOf } from './range.js';
import type { Relation } from './relation.js';
import { selectAll } from './select.js';
import { termOf } from './term.js';

const ROWS_PER_TASK = 2_000_000;
const MAX_TASKS = 1024;
const SAMPLED_PER_TASK = 100;

/** Counted before any merging and `where`. Zero if it would take running a query or a view only for that. */
export async function estimate(
  server: ClickHouseServer,
  relation: Relation,
  conditions: string[] = [],
): Promise<number> {
  const { table, order, stored } = relation;
  if (order.length === 0 && !table?.engine.endsWith('MergeTree')) return 0;
  const [row] = await selectAll(
    server,
    [termOf('count', 'toInt64(count())', 'Int64')],
    `FROM ${stored} ${whereOf(conditions)}`,
  );
  return Number(row?.[0] ?? 0);
}

/** Cuts at the quantiles of a random sample, so that tasks are even however the keys are spread. */
export async function split(
  server: ClickHouseServer,
  relation: Relation,
  { window, channels }: SplitRequest,
  batchSize: number,
): Promise<Slice[]> {
  const { order, stored } = relation;
  const conditions = conditionsOf(relation, { window });
  const rows = await estimate(server, relation, conditions);
  // With an open end, a changed row could move from an unread slice into one that is finished.
  const isWhole = order.length === 0 || (window !== undefined && window.before === undefined);
  const rounds = Math.ceil(rows / ROWS_PER_TASK / channels);
  const tasks = isWhole ? 1 : Math.min(rounds * channels, Math.floor(rows / (2 * batchSize)), MAX_TASKS);

  const cuts = new Set<string>();
  if (tasks > 1) {
    const chosen = `rand64() % ${Math.ceil(rows / tasks / SAMPLED_PER_TASK)} = 0`;
    const sample = await selectAll(
      server,
      order,
      `FROM ${stored} ${whereOf([...conditions, chosen])}${orderBy(relation)}`,
    );
    for (let task = 1; task < tasks && sample.length > 0; task++)
      cuts.add(pointOf(sample[Math.floor((sample.length * task) / tasks)]!));
  }
  const ends = [undefined, ...cuts];
  return ends.map((from, task) => {
    const range: Range = { window, from, before: ends[task + 1] };
    return { range: range as Json, estimate: Math.round(rows / ends.length) };
  });
}
