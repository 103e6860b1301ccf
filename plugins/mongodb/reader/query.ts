// Ranges and positions as they are saved in state, and the queries that read them.
import { type Document, MaxKey, MinKey } from 'mongodb';
import type { CursorValue, Selection, Window } from '../../../src/plugin/index.js';
import { toBson } from '../../common/read/cursor-value.js';
import { idValue } from '../client/values.js';
import type { Collection } from './collection.js';
import { findCursorIndex } from './indexes.js';

/** A slice. `min` is inclusive and `max` exclusive. Both are text from `idText`. */
export type Range =
  | { by: '_id'; window?: Window; min?: string; max?: string }
  | { by: 'cursor'; window: Window }
  | { by: 'none'; window?: Window };

/** The last document that was read. In a range by cursor, it has an `id` only if the index orders ties. */
export interface Position {
  cursor?: CursorValue;
  id?: string;
  /** Replaces the other two once the range is read up to the run's bound. It is the last `_id` read beyond the bound. */
  latest?: string;
}

export interface Query {
  /** The body of a `find` command. */
  find: Document;
  /** A second `find`, if the first cannot reach the end of the range. */
  rest?: Document;
  /** What the results are ordered by, and so what a position can hold. */
  order: { cursor?: string; id: boolean };
}

/** Joins filters with $and, and leaves out the empty ones. */
export function allOf(...filters: (Document | undefined)[]): Document {
  const given = filters.filter((filter) => filter && Object.keys(filter).length > 0);
  return given.length > 1 ? { $and: given } : (given[0] ?? {});
}

export function windowFilter(window: Window | undefined): Document | undefined {
  if (!window) return undefined;
  const { field, from, before } = window;
  const start = from !== undefined && { $gte: toBson(from) };
  const end = before !== undefined && { $lt: toBson(before) };
  return { [field]: { ...start, ...end } };
}

/** The part of a `find` that follows the `_id` index from `min` up to `max`. The server refuses equal bounds. */
export function idBounds(min: string | undefined, max: string | undefined): Document {
  return {
    sort: { _id: 1 },
    hint: { _id: 1 },
    ...(min && { min: { _id: idValue(min) } }),
    // Given `min` alone, most collections would stop short of MaxKey, but a clustered one would not.
    ...((min ?? max) && { max: { _id: max ? idValue(max) : new MaxKey() } }),
  };
}

/**
 * The query for what is left of a range. Ids are bounded with `min` and `max`, which follow the index across
 * BSON types: `$gt` would match one type only. The index is chosen now, since it may have changed since the plan.
 * `end` is a condition that keeps the query from following what is written while it runs.
 */
export async function buildQuery(
  collection: Collection,
  range: Range,
  position: Position | undefined,
  selection: Selection,
  end?: Document,
): Promise<Query> {
  const projection = collection.projection(selection);
  const window = range.window && { ...range.window, from: position?.cursor ?? range.window.from };
  const filter = allOf(collection.options.filter, windowFilter(window), end);
  const base = { filter, ...(projection && { projection }) };

  if (range.by === '_id') {
    const min = position?.id ?? range.min;
    const order = { id: true };
    // MaxKey is a legal `_id`, but bounds can neither include it nor start at it.
    const last = { ...base, filter: allOf(filter, { _id: new MaxKey() }) };
    if (min && idValue(min) instanceof MaxKey) return { find: last, order };
    const find = { ...base, ...idBounds(min, range.max) };
    return { find, rest: min && !range.max ? last : undefined, order };
  }

  const index = range.by === 'cursor' ? await findCursorIndex(collection, range.window.field) : undefined;
  if (!index || !window) {
    // No index has this order, so the server must find all documents before it sends any. Later updates then
    // cannot add to the result.
    const blockingSort = window &&
      window.before === undefined && { sort: { [window.field]: 1, _tidemark: 1 }, allowDiskUse: true };
    return { find: { ...base, ...blockingSort }, order: { id: false } };
  }
  const { field, from, before } = window;
  if (!index.ordersTies)
    return { find: { ...base, sort: { [field]: 1 }, hint: index.name }, order: { cursor: field, id: false } };

  const key = (value: unknown, id: unknown): Map<string, unknown> =>
    new Map<string, unknown>().set(field, value).set('_id', id);
  const bounds = position?.id &&
    from !== undefined && {
      min: key(toBson(from), idValue(position.id)),
      ...(before !== undefined && { max: key(toBson(before), new MinKey()) }),
    };
  const find = { ...base, sort: key(1, 1), hint: index.name, ...bounds };
  return { find, order: { cursor: field, id: true } };
}
