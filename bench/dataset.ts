import { createHash } from 'node:crypto';
import { BSON, type Collection, type ObjectId } from 'mongodb';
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
export async function openDataset(rig: Rig, shape: Shape, size: number): Promise<Dataset> {
  const { mongo } = rig;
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
  await undoChanges(rig, dataset);
  return dataset;
}

/** Holds the ids of the documents that a scenario has deleted from the dataset. */
function deletedIds({ mongo }: Rig, { collection }: Dataset) {
  return mongo.db(DATABASE).collection(`${collection.collectionName}_deleted`);
}

/** The ids are noted first, so that `undoChanges` can put the documents back even after a crash. */
export async function deleteDocuments(rig: Rig, dataset: Dataset, ids: ObjectId[]) {
  await deletedIds(rig, dataset).insertMany(ids.map((_id) => ({ _id })));
  await dataset.collection.deleteMany({ _id: { $in: ids } });
}

/** Puts back the documents that a scenario has changed or deleted, whether or not it came to its end. */
export async function undoChanges(rig: Rig, dataset: Dataset) {
  const { shape, collection } = dataset;
  const changed = [
    ...(await collection.find({ updateDate: { $gte: SAMPLE_END } }).toArray()),
    ...(await deletedIds(rig, dataset).find().toArray()),
  ];
  if (changed.length === 0) return;
  await collection.bulkWrite(
    changed.map(({ _id }) => ({
      replaceOne: { filter: { _id }, replacement: shape.generate(indexOf(_id)), upsert: true },
    })),
  );
  await deletedIds(rig, dataset).drop();
}
