import type { Json, Slice, SplitRequest } from '../../../src/plugin/index.js';
import { Cursor } from './cursor.js';
import { beyond, type Place, placeOf } from './keyset.js';
import { conditionsOf, type Range } from './range.js';
import { sortable, type Source } from './source.js';

/** No query of a plan passes more rows than this, so that each answers in time. */
const MOST_ROWS = 5_000_000;
const SLICES_PER_CHANNEL = 4;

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
    // Where the window has no end, an updated row could leave one slice for another that has been read.
    const by = window.before === undefined || !cursor.isIndexed ? [] : [window.field];
    return { ...ordered([window.field, ...key]), by };
  }
  // Each slice runs a query again, so only the user can say that it pays.
  const by = window ? key : (splitBy ?? (query === undefined ? key : []));
  const isCut = !window || source.isIndexed(key[0]);
  return { ...ordered(key.length > 0 ? [...by, ...key] : []), by: isCut ? by : [] };
}

async function countOf(source: Source, whole: Range): Promise<number> {
  const { relation, options } = source;
  if (options.query !== undefined && whole.by.length === 0) return 0;
  const isWhole = !whole.window && !options.where;
  // Statistics may be stale or missing, which matters least where they tell of many rows.
  if (isWhole && relation.estimate >= MOST_ROWS / 10) return relation.estimate;
  return source.count({ conditions: conditionsOf(source, whole) }, MOST_ROWS);
}

/** Steps through the rows in the server's own order, so that slices are even whatever the type and the gaps. */
async function cutsOf(source: Source, whole: Range, step: number): Promise<Place[]> {
  const columns = source.named(whole.by);
  const cuts: Place[] = [];
  for (;;) {
    const last = cuts.at(-1);
    const [row] = await source.server.rows(
      source.select({
        columns,
        conditions: [...conditionsOf(source, whole), last && beyond(source.dialect, columns, '>', last)],
        order: columns.map(sortable),
        rest: `LIMIT 1 OFFSET ${last ? step - 1 : step}`,
      }),
    );
    if (!row) return cuts;
    cuts.push(placeOf(row, columns));
  }
}

export async function split(source: Source, request: SplitRequest): Promise<Slice[]> {
  const whole = wholeRange(source, request);
  const total = await countOf(source, whole);
  // Without an index, every slice costs a scan.
  const isIndexed = source.isIndexed(whole.by[0]);
  const even = Math.ceil(total / (request.channels * (isIndexed ? SLICES_PER_CHANNEL : 1)));
  const step = Math.max(Math.min(even, MOST_ROWS), 2 * source.options.batchSize);
  const isCut = whole.by.length > 0 && request.channels > 1 && total > step;
  const cuts = isCut ? await cutsOf(source, whole, step) : [];
  return [undefined, ...cuts].map((from, index) => ({
    range: { ...whole, from, before: cuts[index] } as unknown as Json,
    estimate: index < cuts.length ? step : Math.max(0, total - step * cuts.length),
  }));
}
