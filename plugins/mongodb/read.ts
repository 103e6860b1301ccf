import { isDeepStrictEqual } from 'node:util';
import type { Document } from 'mongodb';
import { cursorType } from '../../src/plugin/cursor.js';
import { Batch, type Json, type ReadRequest, SyncError } from '../../src/plugin/index.js';
import { cursorValue } from '../common/cursor-field.js';
import type { Collection } from './collection.js';
import { allOf } from '../common/filter.js';
import { keepsMost } from './sample.js';
import { type Query, queryFor } from './query.js';
import type { Position, Range } from './range.js';
import { type BatchSizing, type CursorOptions, rawCursor } from './raw-cursor.js';
import { fieldOf, idText, idValue, lastOfEachId } from './values.js';

/** ClickHouse spends much less on a few large inserts than on many small ones, but a task holds three batches. */
const BATCH_BYTES = 12 * 1024 * 1024;
/** Asked for before the size of the documents is known. A reply never exceeds 16 MB. */
const FIRST_BATCH = 40_000;
/** Of the keys in one query. A command holds at most 16 MB. */
const LOOKUP_BYTES = 4 * 1024 * 1024;

export function sizing(batchSize: number | undefined, limit: ReadRequest['batchLimit'] = {}): BatchSizing {
  const most = Math.min(batchSize ?? Infinity, limit.records ?? Infinity);
  const bytes = Math.min(batchSize ? Infinity : BATCH_BYTES, limit.bytes ?? Infinity);
  return {
    first: Math.min(most, limit.bytes ? 10 : (batchSize ?? FIRST_BATCH)),
    next: (last) =>
      Math.min(most, last.length > 0 ? Math.ceil((bytes * last.length) / last.bytes.length) : FIRST_BATCH),
  };
}

function positionOf(batch: Batch, row: number, { order }: Query, { window }: Range): Position | undefined {
  const id = order.id ? idText(batch, row) : undefined;
  if (!order.cursor) return id === undefined ? undefined : { id };
  const field = fieldOf(batch, row, order.cursor);
  const cursor = field && cursorValue(field, cursorType(window!.from ?? window!.before!));
  if (cursor === undefined) return undefined;
  return id === undefined ? { cursor } : { cursor, id };
}

async function* replies(
  { connection, options, name }: Collection,
  { find, rest }: Query,
  { batchLimit }: ReadRequest,
): AsyncGenerator<Batch> {
  yield* rawCursor(connection, { find: name, ...find }, { sizing: sizing(options.batchSize, batchLimit) });
  if (rest) yield* rawCursor(connection, { find: name, ...rest });
}

export async function* read(collection: Collection, request: ReadRequest): AsyncGenerator<Batch> {
  const range = request.range as unknown as Range;
  const start = request.position as Position | undefined;
  const { fields, cursor, needs } = request;
  const selection =
    range.by === '_id' && fields && (await keepsMost(collection, fields)) ? { cursor, needs } : request;
  const query = await queryFor(collection, range, start, selection);

  // A resume starts at the last document delivered, and leaves it out. Shards may each have one with that `_id`.
  const isExact = (position: Position): boolean =>
    position.id !== undefined && !collection.connection.isSharded;
  let delivered = start && isExact(start) ? start : undefined;
  for await (const reply of replies(collection, query, request)) {
    const position = positionOf(reply, reply.length - 1, query, range);
    let batch = query.order.cursor ? lastOfEachId(reply) : reply;
    if (delivered && isDeepStrictEqual(positionOf(batch, 0, query, range), delivered)) {
      batch = new Batch(batch.bytes, batch.offsets.subarray(1));
    }
    delivered = undefined;
    const repeats = position && !isExact(position);
    if (batch.length > 0) yield batch.marked({ position: position as Json | undefined, repeats });
  }
  if (request.bound !== undefined) yield Batch.from([], { reached: request.bound });
}

function idToLookUp({ name }: Collection, keys: Batch, row: number): unknown {
  const id = idText(keys, row);
  if (id !== undefined) return idValue(id);
  throw new SyncError('permanent', `A document of ${name} has no _id that it can be looked up by.`, {
    fix: 'If it is a reject, give it up with `sync rejects dismiss`. Once it is corrected, a run with --full copies it.',
  });
}

/** From the primary, so that the state read is no older than any that was sent before. */
export async function* lookup(
  collection: Collection,
  keys: Batch,
  projection: Document | undefined,
  options?: CursorOptions,
): AsyncGenerator<Batch> {
  for (let row = 0; row < keys.length;) {
    const ids: unknown[] = [];
    for (let bytes = 0; row < keys.length && bytes < LOOKUP_BYTES; row++) {
      ids.push(idToLookUp(collection, keys, row));
      bytes += keys.document(row).length;
    }
    const filter = allOf(collection.options.filter, { _id: { $in: ids } });
    yield* rawCursor(
      collection.connection,
      { find: collection.name, filter, ...(projection && { projection }) },
      { ...options, primary: true },
    );
  }
}
