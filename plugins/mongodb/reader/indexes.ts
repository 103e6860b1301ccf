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

/** None for a view, and for a user who may not list them. */
export async function indexesOf(
  collection: Collection,
): Promise<(IndexDescriptionInfo & { name: string })[]> {
  if (!collection.hasIdIndex) return [];
  return (await collection.driver
    .listIndexes()
    .toArray()
    .catch((error: unknown) => {
      if (!hasCode(error, CODE.unauthorized)) throw error;
      return [];
    })) as (IndexDescriptionInfo & { name: string })[];
}

/** The indexes that start with `field` and hold every document that has it, best first. */
async function indexesOn(collection: Collection, field: string): Promise<CursorIndex[]> {
  return (await indexesOf(collection))
    .filter(({ key, hidden, partialFilterExpression, collation }) => {
      const ordered =
        Object.keys(key)[0] === field && Object.values(key).every((kind) => typeof kind === 'number');
      return (
        ordered && !hidden && !partialFilterExpression && isDeepStrictEqual(collation, collection.collation)
      );
    })
    .map(({ name, key }) => ({
      name,
      width: Object.keys(key).length,
      ordersTies: isDeepStrictEqual(Object.entries(key), [
        [field, 1],
        ['_id', 1],
      ]),
    }))
    .sort((a, b) => Number(b.ordersTies) - Number(a.ordersTies) || a.width - b.width);
}

/**
 * An index that has met an array can no longer sort. The server also lists some that it will not walk: one that is
 * still being built, that a shard lacks, or that has a wildcard.
 */
async function stateOf(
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

export async function cursorIndex(collection: Collection, field: string): Promise<CursorIndex | undefined> {
  for (const index of await indexesOn(collection, field))
    if ((await stateOf(collection, index)) === 'sorts') return index;
  return undefined;
}

export async function hasIndexedArrays(collection: Collection, field: string): Promise<boolean> {
  const indexes = await indexesOn(collection, field);
  return (await Promise.all(indexes.map((index) => stateOf(collection, index)))).includes('arrays');
}
