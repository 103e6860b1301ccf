import type { Document } from 'mongodb';
import { Batch } from '../../../../src/plugin/index.js';
import { BsonView, TYPE_ALIASES, Walker } from '../../../common/bson/view.js';
import type { Collection } from '../collection.js';
import { cursorIndex } from '../indexes.js';
import { firstBatch } from '../../client/raw-cursor.js';
import { fieldOf, lastOfEachKey } from '../../client/values.js';

const SPREAD = 1000;
const NEWEST = 200;
/** `$sample` picks at random only while it takes under a twentieth. Otherwise it sorts the whole collection. */
const RANDOM_FROM = 25 * SPREAD;

/** Random documents, with the oldest and newest by `_id` and the newest by the cursor. */
export async function sample(
  collection: Collection,
  filter: Document,
  cursor?: string,
  projection = collection.projection({ cursor }),
): Promise<Batch> {
  const { connection, name } = collection;
  const project = projection && Object.keys(projection).length > 0 ? [{ $project: projection }] : [];
  const take = (...stages: Document[]): Promise<Batch> =>
    firstBatch(connection, { aggregate: name, pipeline: [...stages, ...project] });
  const match = { $match: filter };
  const end = (field: string, order: 1 | -1): Promise<Batch> =>
    take({ $sort: { [field]: order } }, { $limit: NEWEST }, match);

  const count = await collection.estimatedCount();
  const isCursorIndexed = cursor !== undefined && (await cursorIndex(collection, cursor)) !== undefined;
  const batches = await Promise.all([
    count >= RANDOM_FROM
      ? take({ $sample: { size: SPREAD } }, match)
      : take(match, ...thinned(count), { $limit: 2 * SPREAD }),
    ...(collection.hasIdIndex ? [end('_id', 1), end('_id', -1)] : []),
    ...(isCursorIndexed ? [end(cursor, -1)] : []),
  ]);
  // A selective filter leaves little of a random sample.
  if (count > SPREAD && batches[0].length < NEWEST) batches.push(await take(match, { $limit: SPREAD }));
  return lastOfEachKey(
    Batch.from(batches.flatMap((batch) => Array.from(batch.offsets, (_, row) => batch.document(row)))),
    collection.options.key,
  );
}

function thinned(count: number): Document[] {
  return count > 2 * SPREAD ? [{ $match: { $sampleRate: SPREAD / count } }] : [];
}

/** The top-level fields of some documents. */
export async function fieldNames(collection: Collection): Promise<string[]> {
  const batch = await firstBatch(collection.connection, { find: collection.name, limit: 100 });
  const source = new BsonView(batch.bytes);
  const names = new Set<string>();
  for (const start of batch.offsets)
    for (const walker = new Walker(source, start); walker.next();) names.add(walker.name);
  return [...names];
}

/** Whether `fields` are most of a document. A projection then costs the server more than it saves. */
export async function keepsMost(collection: Collection, fields: readonly string[]): Promise<boolean> {
  const batch = await firstBatch(collection.connection, {
    find: collection.name,
    sort: { _id: -1 },
    limit: 20,
  });
  const source = new BsonView(batch.bytes);
  let dropped = 0;
  for (const start of batch.offsets) {
    for (const field = new Walker(source, start); field.next();) {
      if (!fields.includes(field.name)) dropped += field.element.length;
    }
  }
  return dropped < batch.bytes.length / 4;
}

const ID_TYPES = ['null', 'number', 'string', 'object', 'binData', 'objectId', 'bool', 'date', 'timestamp'];

/** The index groups values by type, so when its two ends agree there is only one. */
export async function idTypes(collection: Collection): Promise<string[] | undefined> {
  if (!collection.hasIdIndex || !collection.isKeyedById) return undefined;
  const typeOf = async (find: Document): Promise<string[]> => {
    const batch = await firstBatch(collection.connection, {
      find: collection.name,
      projection: { _id: 1 },
      limit: 1,
      ...find,
    });
    const id = fieldOf(batch, 0, '_id');
    return id ? [TYPE_ALIASES[id.type]] : [];
  };
  const ends = (await Promise.all([typeOf({ sort: { _id: 1 } }), typeOf({ sort: { _id: -1 } })])).flat();
  const between =
    ends[0] === ends[1]
      ? []
      : await Promise.all(ID_TYPES.map(($type) => typeOf({ filter: { _id: { $type } } })));
  return [...new Set([...ends, ...between.flat()])];
}
