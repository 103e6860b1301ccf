// What the reader's projection hides, and the small samples with which the engine checks hidden fields.
import type { Document } from 'mongodb';
import { Batch, type Hiding, type SampleOptions } from '../../../src/plugin/index.js';
import { allOf } from '../../common/read/filter.js';
import type { Collection } from './collection.js';
import { CODE, hasCode } from '../client/errors.js';
import { cursorIndex } from './indexes.js';
import type { Options } from './options.js';
import { firstBatch } from '../client/raw-cursor.js';
import { sample } from './sample/sample.js';

const NEWEST = 200;
/** Without an index, a search for a field is a scan, so it gets only this many milliseconds. */
const SEARCH_TIME = 3000;
const TIME_LIMIT_EXCEEDED = 50;

export function hidingOf({ projection = {}, optional }: Options): Hiding | undefined {
  const paths = Object.keys(projection);
  const dropped = paths.filter((path) => projection[path] === 0);
  if (dropped.length > 0) return { paths: dropped, method: 'drop', optional };
  return paths.length > 0 ? { keeps: paths } : undefined;
}

async function search(
  collection: Collection,
  filter: Document,
  path: string,
  projection: Document | undefined,
): Promise<Batch> {
  const command = {
    find: collection.name,
    filter: allOf(filter, { [path]: { $exists: true } }),
    ...(projection && { projection }),
    limit: 1,
    maxTimeMS: SEARCH_TIME,
  };
  return firstBatch(collection.connection, command).catch((error: unknown) => {
    // MongoDB cannot be asked for a field whose name starts with $.
    if (!hasCode(error, TIME_LIMIT_EXCEEDED) && !hasCode(error, CODE.badValue)) throw error;
    return Batch.from([]);
  });
}

async function newest(
  collection: Collection,
  filter: Document,
  cursor: string | undefined,
  projection: Document | undefined,
): Promise<Batch> {
  const field = cursor !== undefined && (await cursorIndex(collection, cursor)) ? cursor : '_id';
  const pipeline = [
    ...(collection.hasIdIndex ? [{ $sort: { [field]: -1 } }] : []),
    { $limit: NEWEST },
    { $match: filter },
    ...(projection && Object.keys(projection).length > 0 ? [{ $project: projection }] : []),
  ];
  return firstBatch(collection.connection, { aggregate: collection.name, pipeline });
}

export function chosenSample(
  collection: Collection,
  cursor: string | undefined,
  { having, newestOnly, unprojected, unfiltered }: SampleOptions,
): Promise<Batch> {
  const projection = unprojected ? {} : collection.projection({ cursor });
  const filter = unfiltered ? {} : (collection.options.filter ?? {});
  if (having !== undefined) return search(collection, filter, having, projection);
  if (newestOnly) return newest(collection, filter, cursor, projection);
  return sample(collection, filter, cursor, projection);
}
