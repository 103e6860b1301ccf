// Divides a collection by `_id`, and counts the parts.
import type { Document } from 'mongodb';
import type { Json, KeyRange, Window } from '../../../src/plugin/index.js';
import { firstField } from '../../common/bson/elements.js';
import { TYPE_ALIASES } from '../../common/bson/view.js';
import { decodeKey } from '../../common/read/keys.js';
import { ignoreEmptyBounds } from '../client/errors.js';
import { findField, idText, idValue } from '../client/values.js';
import type { Collection } from './collection.js';
import { allOf, idBounds, type Range, windowFilter } from './query.js';

const ORDERED_TYPES = ['objectId', 'number', 'string', 'date', 'binData'];
/** The driver cannot send every `_id` back, so a cut is the first of this many that it can. */
const CUT_CANDIDATES = 16;

/** The index orders binaries by their length and subtype first, so all are UUIDs if both of its ends are. */
async function hasOnlyUuids(collection: Collection): Promise<boolean> {
  const endIsUuid = async (order: number): Promise<boolean> => {
    const end = await collection.queryOnce({ sort: { _id: order }, projection: { _id: 1 }, limit: 1 });
    const id = findField(end, 0, '_id');
    return id !== undefined && TYPE_ALIASES[id.type] === 'binData' && id.source.isUuid(id.at);
  };
  return (await Promise.all([1, -1].map(endIsUuid))).every(Boolean);
}

/** See `StreamInfo.hasOrderedKey`. There are `idTypes` only if `_id` is the key and has an index. */
export async function hasOrderedKey(collection: Collection, idTypes: string[] = []): Promise<boolean> {
  const [type = '', another] = idTypes;
  if (another !== undefined || !ORDERED_TYPES.includes(type)) return false;
  if (type === 'string')
    return collection.listing.options !== undefined && collection.collation === undefined;
  return type !== 'binData' || hasOnlyUuids(collection);
}

export async function cutRange(
  collection: Collection,
  { from, before }: KeyRange,
  documents: number,
): Promise<string | undefined> {
  const find = { ...idBounds(from, before), projection: { _id: 1 }, skip: documents, limit: CUT_CANDIDATES };
  const ids = await collection.queryOnce(find).catch(ignoreEmptyBounds);
  return ids && Array.from(ids.offsets, (_, row) => idText(ids, row)).find((id) => id !== undefined);
}

/** The type whose values `$gte` and `$lt` compare with this id in the index's order, if there is one. */
function comparableType(id: string): string | undefined {
  const type = TYPE_ALIASES[firstField(decodeKey(id)).type];
  const isNan = type === 'number' && String(idValue(id)) === 'NaN';
  return ORDERED_TYPES.includes(type) && !isNan ? type : undefined;
}

/**
 * Filters that together match each `_id` of a range once. A count takes no `min` and `max`. It can answer `$gte` and
 * `$lt` from the index alone, but they match only one type. An expression matches all types, but reads the documents.
 */
function rangeFilters({ from, before }: KeyRange): Document[] {
  const ends = Object.entries({ $gte: from, $lt: before }).flatMap(([operator, id]) =>
    id === undefined ? [] : { operator, value: idValue(id), type: comparableType(id) },
  );
  const [first, second] = ends;
  if (!first) return [{}];
  const ofAnyType = {
    $expr: { $and: ends.map(({ operator, value }) => ({ [operator]: ['$_id', { $literal: value }] })) },
  };
  if (!ends.every(({ type }) => type !== undefined && type === first.type)) return [ofAnyType];
  // In a clustered collection, `$lt` alone would also match NaN, which the next filter counts.
  const lowest = first.type === 'number' && { $gte: -Infinity };
  const bounds = Object.fromEntries(ends.map(({ operator, value }) => [operator, value]));
  const ofSameType = { _id: { ...lowest, ...bounds } };
  if (second) return [ofSameType];
  const ofOtherType = ['$gte', '$lt'].map((operator) => ({ _id: { $not: { [operator]: first.value } } }));
  return [ofSameType, allOf(...ofOtherType, ofAnyType)];
}

export async function countRange(collection: Collection, range: KeyRange, window?: Window): Promise<number> {
  const selection = allOf(collection.options.filter, windowFilter(window));
  const isWhole = range.from === undefined && range.before === undefined;
  // Another index may serve the filter or the window, and no range of `_id` competes with it.
  if (isWhole && Object.keys(selection).length > 0) return collection.count(selection, 0);
  // The hint also keeps a count of everything from being taken from metadata, which is not exact.
  const counts = await Promise.all(
    rangeFilters(range).map((filter) => collection.count(allOf(selection, filter), 0, { _id: 1 })),
  );
  return counts.reduce((sum, count) => sum + count);
}

export function sliceRange({ from, before }: KeyRange, window?: Window): Json {
  return { by: '_id', window, min: from, max: before } satisfies Range as unknown as Json;
}
