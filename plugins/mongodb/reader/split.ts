import type { Document } from 'mongodb';
import {
  cursorType,
  type CursorValue,
  isBefore,
  type Json,
  type Slice,
  type SplitRequest,
  type Window,
} from '../../../src/plugin/index.js';
import { cursorValue } from '../../common/read/cursor-value.js';
import type { Collection } from './collection.js';
import { type CursorIndex, cursorIndex } from './indexes.js';
import type { Range } from './range.js';
import { firstBatch } from '../client/raw-cursor.js';
import { fieldOf, idText, idValue, windowFilter } from '../client/values.js';

const DOCUMENTS_PER_TASK = 250_000;
const MAX_TASKS = 1024;
/** Per document, a walk of the cursor's index costs the server about three times a walk by `_id`. */
const ID_WALK_SHARE = 1 / 3;

function slice(range: Range, estimate: number, resource?: string): Slice {
  return { range: range as unknown as Json, estimate: Math.round(estimate), resource };
}

/** Work below a few batches is not worth dividing. */
function smallestTask({ options }: Collection): number {
  return 4 * (options.batchSize ?? 5000);
}

export async function split(collection: Collection, { window, channels }: SplitRequest): Promise<Slice[]> {
  if (!collection.hasIdIndex) return [slice({ by: 'none', window }, 0)];
  const [total, index] = await Promise.all([
    collection.estimatedCount(),
    window && cursorIndex(collection, window.field),
  ]);
  if (!window || !index) return splitById(collection, window, channels, total, window ? 0 : total);

  const most = Math.max(smallestTask(collection), Math.ceil(total * ID_WALK_SHARE));
  const count = await collection.count(windowFilter(window)!, most + 1, index.name);
  const slices = count > most ? undefined : await splitByCursor(collection, window, index, count, channels);
  return slices ?? splitById(collection, window, channels, total, count > most ? total : count);
}

function taskCount(collection: Collection, documents: number, channels: number): number {
  const rounds = Math.ceil(documents / DOCUMENTS_PER_TASK / channels);
  return Math.max(
    1,
    Math.min(rounds * channels, Math.floor(documents / smallestTask(collection)), MAX_TASKS),
  );
}

/** Cuts at the quantiles of a random sample, so that tasks are even however the keys are spread. */
async function splitById(
  collection: Collection,
  window: Window | undefined,
  channels: number,
  total: number,
  expected: number,
): Promise<Slice[]> {
  const tasks = taskCount(collection, total, channels);
  const cuts: string[] = [];
  if (tasks > 1) {
    // Under a twentieth of the collection, `$sample` need not scan it. The server sorts, by the right collation.
    const size = Math.max(tasks, Math.min(tasks * 200, 20_000, Math.floor(total / 25)));
    const pipeline = [{ $sample: { size } }, { $group: { _id: '$_id' } }, { $sort: { _id: 1 } }];
    const ids = await firstBatch(collection.connection, {
      aggregate: collection.name,
      pipeline,
      allowDiskUse: true,
    });
    for (let task = 1; task < tasks; task++) {
      const cut = idText(ids, Math.floor((ids.length * task) / tasks));
      if (cut !== undefined && cut !== cuts.at(-1)) cuts.push(cut);
    }
  }
  const slices: Slice[] = [];
  for (const [task, min] of [undefined, ...cuts].entries()) {
    const max = cuts[task];
    slices.push(
      slice(
        { by: '_id', window, min, max },
        expected / (cuts.length + 1),
        await shardOf(collection, min ?? max),
      ),
    );
  }
  return slices;
}

/** The shard that holds an `_id`, where the collection is sharded by it. */
async function shardOf(collection: Collection, id: string | undefined): Promise<string | undefined> {
  if (!collection.connection.isSharded || id === undefined) return undefined;
  const { queryPlanner } = await collection.explain({ filter: { _id: { $eq: idValue(id) } } });
  const { shards } = (queryPlanner as { winningPlan: { shards?: Document[] } }).winningPlan;
  return shards?.length === 1 ? String(shards[0]!.shardName) : undefined;
}

/** Undefined if the window has a group of ties so large that a resume could not afford to read it again. */
async function splitByCursor(
  collection: Collection,
  window: Window,
  index: CursorIndex,
  count: number,
  channels: number,
): Promise<Slice[] | undefined> {
  const tasks = taskCount(collection, count, channels);
  // With an open end, an updated document could move from an unread slice into one that is finished.
  const whole = window.before === undefined;
  if (count < 2 * smallestTask(collection) || (whole && index.ordersTies))
    return [slice({ by: 'cursor', window }, count)];

  const { field } = window;
  const type = cursorType(window.from ?? window.before!);
  const step = Math.ceil(count / Math.max(tasks, 2) / (index.ordersTies ? 1 : 2));
  const cuts: CursorValue[] = [];
  for (let from = window.from; cuts.length < MAX_TASKS;) {
    const filter = windowFilter({ ...window, from });
    const command = {
      find: collection.name,
      filter,
      sort: { [field]: 1 },
      hint: index.name,
      skip: step,
      limit: 1,
    };
    const found = fieldOf(
      await firstBatch(collection.connection, { ...command, projection: { _id: 0, [field]: 1 } }),
      0,
      field,
    );
    const cut = found && cursorValue(found, type);
    if (cut === undefined) break;
    if (from !== undefined && !isBefore(from, cut)) {
      if (!index.ordersTies) return undefined;
      break;
    }
    cuts.push((from = cut));
  }
  if (whole) return [slice({ by: 'cursor', window }, count)];
  return [window.from, ...cuts].map((from, task) =>
    slice(
      { by: 'cursor', window: { field, from, before: cuts[task] ?? window.before } },
      count / (cuts.length + 1),
    ),
  );
}
