import { createHash } from 'node:crypto';
import { BSON, type Collection } from 'mongodb';
import { fill, indexOf, SAMPLE_END } from '../scripts/sample/collection.js';
import type { Rig } from './rig.js';
import type { Shape } from './shapes.js';

export const DATABASE = 'bench';

export interface Dataset {
  shape: Shape;
  size: number;
  collection: Collection;
}

/** Loads the documents, unless an earlier benchmark has. */
export async function openDataset({ mongo }: Rig, shape: Shape, size: number): Promise<Dataset> {
  // The digest keeps a changed generator from being measured on its predecessor's data.
  const digest = createHash('sha256')
    .update(BSON.serialize(shape.generate(0)))
    .digest('hex');
  const name = `${shape.name}_${size}_${digest.slice(0, 8)}`;
  const db = mongo.db(DATABASE);

  if (!(await db.listCollections({ name }).hasNext())) {
    console.error(`Loading ${size.toLocaleString('en')} ${shape.name} documents into .cache/ ...`);
    // The name comes last, so a load that is cut short is never taken for a whole one.
    const loading = db.collection('loading');
    await loading.drop();
    await fill(loading, shape.generate, size);
    await loading.rename(name);
    await mongo.db('admin').command({ fsync: 1 });
  }
  const dataset = { shape, size, collection: db.collection(name) };
  await undoChanges(dataset);
  return dataset;
}

/** Puts back the documents that a scenario has changed, whether or not it came to its end. */
async function undoChanges({ shape, collection }: Dataset) {
  const changed = await collection.find({ updateDate: { $gte: SAMPLE_END } }).toArray();
  if (changed.length === 0) return;
  await collection.bulkWrite(
    changed.map(({ _id }) => ({
      replaceOne: { filter: { _id }, replacement: shape.generate(indexOf(_id)) },
    })),
  );
}
