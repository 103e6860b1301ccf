// Splits a collection into ranges, by `_id` or by the cursor.
import {
  cursorType,
  type CursorValue,
  isBefore,
  type Json,
  type Slice,
  type SplitRequest,
  type Window,
} from '../../../src/plugin/index.js';
import {
  countTasks,
  cutAtQuantiles,
  isOpenEnded,
  MAX_TASKS,
  rangesBetween,
  type TaskSize,
} from '../../common/read/ranges.js';
import { cursorAt, idText, idValue } from '../client/values.js';
import type { Collection } from './collection.js';
import { type CursorIndex, findCursorIndex } from './indexes.js';
import { type Range, windowFilter } from './query.js';

/**
 * Per document, a scan of the cursor's index costs the server about three times a scan by `_id`. So a window with more
 * than this share of the collection is read by `_id`.
 */
const MOST_SHARE_BY_CURSOR = 1 / 3;

function slice(range: Range, estimate: number, resource?: string): Slice {
  return { range: range as unknown as Json, estimate: Math.round(estimate), resource };
}

function taskSize({ options }: Collection): TaskSize {
  return { preferred: 250_000, smallest: 4 * (options.batchSize ?? 5000) };
}

export async function split(collection: Collection, request: SplitRequest): Promise<Slice[]> {
  const { window, channels } = request;
  if (!collection.hasIdIndex) return [slice({ by: 'none', window }, 0)];
  const [total, index] = await Promise.all([
    collection.estimatedCount(),
    window && findCursorIndex(collection, window.field),
  ]);
  if (!window || !index) return splitById(collection, request, total, window ? 0 : total);

  const most = Math.max(taskSize(collection).smallest, Math.ceil(total * MOST_SHARE_BY_CURSOR));
  const count = await collection.count(windowFilter(window)!, most + 1, index.name);
  if (count > most) return splitById(collection, request, total, total);
  const slices = await splitByCursor(collection, window, index, count, channels);
  return slices ?? splitById(collection, request, total, count);
}

/** `total` is the size of the collection, and `expected` the number of documents that the request will read. */
async function splitById(
  collection: Collection,
  { window, channels }: SplitRequest,
  total: number,
  expected: number,
): Promise<Slice[]> {
  const tasks = countTasks(total, channels, taskSize(collection));
  let cuts: string[] = [];
  if (tasks > 1) {
    // `$sample` avoids a scan if it takes under a twentieth of the collection. The server sorts, by the right collation.
    const size = Math.max(tasks, Math.min(tasks * 200, 20_000, Math.floor(total / 25)));
    const pipeline = [{ $sample: { size } }, { $group: { _id: '$_id' } }, { $sort: { _id: 1 } }];
    const ids = await collection.queryOnce({ pipeline, allowDiskUse: true });
    cuts = cutAtQuantiles(ids.length, tasks, (row) => idText(ids, row));
  }
  const slices: Slice[] = [];
  for (const { from: min, before: max } of rangesBetween(cuts)) {
    const shard = await findShard(collection, min ?? max);
    slices.push(slice({ by: '_id', window, min, max }, expected / (cuts.length + 1), shard));
  }
  return slices;
}

/** The shard that holds an `_id`, if the collection is sharded by it. */
async function findShard(collection: Collection, id: string | undefined): Promise<string | undefined> {
  if (!collection.connection.isSharded || id === undefined) return undefined;
  const shards = await collection.shardsFor({ _id: { $eq: idValue(id) } });
  return shards.length === 1 ? shards[0] : undefined;
}

/** Returns undefined if so many documents share one cursor value that a resumed read could not afford to repeat them. */
async function splitByCursor(
  collection: Collection,
  window: Window,
  index: CursorIndex,
  count: number,
  channels: number,
): Promise<Slice[] | undefined> {
  const size = taskSize(collection);
  const whole = [slice({ by: 'cursor', window }, count)];
  if (count < 2 * size.smallest || (isOpenEnded(window) && index.ordersTies)) return whole;

  const { field } = window;
  const type = cursorType(window.from ?? window.before!);
  const step = Math.ceil(count / Math.max(countTasks(count, channels, size), 2) / (index.ordersTies ? 1 : 2));
  const cuts: CursorValue[] = [];
  for (let from = window.from; cuts.length < MAX_TASKS;) {
    const next = await collection.queryOnce({
      filter: windowFilter({ ...window, from }),
      projection: { _id: 0, [field]: 1 },
      sort: { [field]: 1 },
      hint: index.name,
      skip: step,
      limit: 1,
    });
    const cut = cursorAt(next, 0, field, type);
    if (cut === undefined) break;
    if (from !== undefined && !isBefore(from, cut)) {
      if (!index.ordersTies) return undefined;
      break;
    }
    cuts.push((from = cut));
  }
  // For an open-ended window, the loop has only looked for large groups of ties.
  if (isOpenEnded(window)) return whole;
  return rangesBetween(cuts).map(({ from = window.from, before = window.before }) =>
    slice({ by: 'cursor', window: { field, from, before } }, count / (cuts.length + 1)),
  );
}
