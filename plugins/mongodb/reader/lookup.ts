// Looks for two documents with one key. The server does the grouping, on its disk if it must.
import { BSON, type Document } from 'mongodb';
import type { Batch, Window } from '../../../src/plugin/index.js';
import { allOf } from '../../common/read/filter.js';
import type { Collection } from './collection.js';
import { indexesOf } from './indexes.js';
import { rawCursor } from '../client/raw-cursor.js';
import { COMPOUND_KEYS, exactValue, keyFilter, windowFilter } from '../client/values.js';

/** Each shard keeps `_id` unique only among its own documents, so equal keys must all go to one shard. */
async function livesOnOneShard(collection: Collection): Promise<boolean> {
  if (!collection.connection.isSharded) return true;
  const filter = Object.fromEntries(collection.options.key.map((field) => [field, 0]));
  const { queryPlanner } = await collection.explain({ filter });
  return (queryPlanner as { winningPlan: { shards?: unknown[] } }).winningPlan.shards?.length === 1;
}

/** What the server does for the key: keep it unique, find it quickly, or neither. */
async function supportFor(collection: Collection): Promise<'unique' | 'indexed' | 'none'> {
  const { key } = collection.options;
  if (key.includes('_id')) {
    if (collection.hasIdIndex && (await livesOnOneShard(collection))) return 'unique';
    // A view mostly passes a condition on `_id` on to its collection.
    return collection.isTimeSeries ? 'none' : 'indexed';
  }
  const indexes = (await indexesOf(collection)).filter(
    (index) => !index.partialFilterExpression && !index.sparse,
  );
  if (indexes.some((index) => index.unique && Object.keys(index.key).every((field) => key.includes(field))))
    return 'unique';
  return indexes.some((index) => key.includes(Object.keys(index.key)[0]!)) ? 'indexed' : 'none';
}

/** The keys of the documents that match, as far as `atLeast` documents have each. */
function keysOf(collection: Collection, match: Document | undefined, atLeast: number): AsyncGenerator<Batch> {
  const { key, filter } = collection.options;
  const _id = Object.fromEntries(key.map((field) => [field, { $ifNull: [`$${field}`, null] }]));
  const pipeline = [
    { $match: allOf(filter, match) },
    { $group: { _id, count: { $sum: 1 } } },
    { $match: { count: { $gte: atLeast } } },
    { $replaceWith: '$_id' },
  ];
  return rawCursor(
    collection.connection,
    { aggregate: collection.name, pipeline, allowDiskUse: true },
    { sizing: { first: COMPOUND_KEYS, next: () => COMPOUND_KEYS } },
  );
}

/** The contract is that of `Reader.repeatedKey`. */
export async function repeatedKey(
  collection: Collection,
  window: Window | undefined,
): Promise<string | undefined> {
  const support = await supportFor(collection);
  if (support === 'unique') return undefined;
  const { key } = collection.options;
  // A scan may meet one document twice if it is updated meanwhile, so its keys are only suspects. Where they are
  // quick to look up, all keys of a window are: the second document may lie outside it.
  const atLeast = window && support === 'indexed' ? 1 : 2;
  for await (const suspects of keysOf(collection, windowFilter(window), atLeast)) {
    const keys = Array.from(suspects.offsets, (_, row) =>
      key.map((field) => exactValue(suspects, row, field)),
    );
    const usable = keys.filter((values) => !values.includes(undefined));
    if (usable.length === 0) continue;
    for await (const repeated of keysOf(collection, keyFilter(key, usable), 2))
      if (repeated.length > 0) return BSON.EJSON.stringify(repeated.row(0));
  }
  return undefined;
}
