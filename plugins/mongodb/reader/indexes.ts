import { isDeepStrictEqual } from 'node:util';
import type { IndexDescriptionInfo } from 'mongodb';
import type { Collection } from './collection.js';
import { CODE, hasCode } from '../client/errors.js';

/** An index that can give documents in cursor order. */
export interface CursorIndex {
  name: string;
  /** Whether it is exactly `{ cursor: 1, _id: 1 }`, which gives every document a position of its own. */
  ordersTies: boolean;
}

/** Returns none for a view, and for a user who may not list them. */
export async function listIndexes(collection: Collection): Promise<IndexDescriptionInfo[]> {
  if (!collection.hasIdIndex) return [];
  return (collection.driver.listIndexes().toArray() as Promise<IndexDescriptionInfo[]>).catch(
    (error: unknown) => {
      if (!hasCode(error, CODE.unauthorized)) throw error;
      return [];
    },
  );
}

/** The indexes that start with `field` and hold every document that has it, best first. */
async function findIndexesOn(collection: Collection, field: string): Promise<CursorIndex[]> {
  return (await listIndexes(collection))
    .filter(({ key, hidden, partialFilterExpression, collation }) => {
      const ordered =
        Object.keys(key)[0] === field && Object.values(key).every((kind) => typeof kind === 'number');
      return (
        ordered && !hidden && !partialFilterExpression && isDeepStrictEqual(collation, collection.collation)
      );
    })
    .map(({ name, key }) => ({
      name: name!,
      width: Object.keys(key).length,
      ordersTies: isDeepStrictEqual(Object.entries(key), [
        [field, 1],
        ['_id', 1],
      ]),
    }))
    .sort((a, b) => Number(b.ordersTies) - Number(a.ordersTies) || a.width - b.width);
}

/**
 * Asks the query planner about an index. One that has ever held an array cannot sort. The server also lists indexes
 * that it will not use: those that are still being built, that a shard lacks, or that have a wildcard.
 */
async function probeIndex(
  collection: Collection,
  { name }: CursorIndex,
): Promise<'sorts' | 'arrays' | 'unusable'> {
  try {
    const { queryPlanner } = await collection.explain({ hint: name });
    return JSON.stringify(queryPlanner).includes('"isMultiKey":true') ? 'arrays' : 'sorts';
  } catch (error) {
    if (hasCode(error, CODE.badValue) || hasCode(error, CODE.noQueryPlan)) return 'unusable';
    throw error;
  }
}

export async function findCursorIndex(
  collection: Collection,
  field: string,
): Promise<CursorIndex | undefined> {
  for (const index of await findIndexesOn(collection, field))
    if ((await probeIndex(collection, index)) === 'sorts') return index;
  return undefined;
}

export async function hasIndexedArrays(collection: Collection, field: string): Promise<boolean> {
  const indexes = await findIndexesOn(collection, field);
  return (await Promise.all(indexes.map((index) => probeIndex(collection, index)))).includes('arrays');
}
