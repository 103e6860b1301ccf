import { isDeepStrictEqual } from 'node:util';
import type { Document } from 'mongodb';
import {
  Batch,
  cursorType,
  type CursorValue,
  type Json,
  type ReadRequest,
  SyncError,
} from '../../../src/plugin/index.js';
import { cursorValue } from '../../common/read/cursor-value.js';
import type { Collection } from './collection.js';
import { allOf } from '../../common/read/filter.js';
import { cursorIndex } from './indexes.js';
import { readLatest } from './latest.js';
import { keepsMost } from './sample/sample.js';
import { type Query, queryFor } from './query.js';
import type { Position, Range } from './range.js';
import { type BatchSizing, type CursorOptions, firstBatch, rawCursor } from '../client/raw-cursor.js';
import {
  COMPOUND_KEYS,
  exactValue,
  fieldOf,
  idText,
  keyFilter,
  lastOfEachKey,
  toBson,
} from '../client/values.js';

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

/**
 * The condition that ends a range which is open at the top, however fast documents are written. What it leaves out
 * is read by `readLatest`, or was inserted after the run began and is the next run's.
 */
async function endOf(
  collection: Collection,
  range: Range,
  bound: CursorValue | undefined,
): Promise<Document | undefined> {
  if (range.by === 'cursor')
    return isOpenWindow(range) ? { [range.window.field]: { $lte: toBson(bound!) } } : undefined;
  if (range.by === '_id' ? range.max !== undefined : range.window !== undefined) return undefined;
  const newest = { find: collection.name, sort: { _id: -1 }, projection: { _id: 1 }, limit: 1 };
  const id = exactValue(await firstBatch(collection.connection, newest), 0, '_id');
  // Unlike a plain $lte, an expression compares across BSON types.
  return id === undefined ? undefined : { $expr: { $lte: ['$_id', { $literal: id }] } };
}

function isOpenWindow(range: Range): boolean {
  return range.by === 'cursor' && range.window.before === undefined;
}

/** Reads a range in the order of its index, as far as `endOf` lets it. */
async function* walk(collection: Collection, range: Range, request: ReadRequest): AsyncGenerator<Batch> {
  const start = request.position as Position | undefined;
  const { fields, cursor, needs } = request;
  const selection =
    range.by === '_id' && fields && (await keepsMost(collection, fields)) ? { cursor, needs } : request;
  const end = await endOf(collection, range, request.bound);
  const query = await queryFor(collection, range, start, selection, end);

  // A resume starts at the last document delivered, and leaves it out. Shards may each have one with that `_id`.
  const isExact = (position: Position): boolean =>
    position.id !== undefined && !collection.connection.isSharded;
  let delivered = start && isExact(start) ? start : undefined;
  for await (const reply of replies(collection, query, request)) {
    const position = positionOf(reply, reply.length - 1, query, range);
    let batch = range.by === 'cursor' ? lastOfEachKey(reply, collection.options.key) : reply;
    if (delivered && isDeepStrictEqual(positionOf(batch, 0, query, range), delivered)) {
      batch = new Batch(batch.bytes, batch.offsets.subarray(1));
    }
    delivered = undefined;
    const repeats = position && !isExact(position);
    if (batch.length > 0) yield batch.marked({ position: position as Json | undefined, repeats });
  }
}

export async function* read(collection: Collection, request: ReadRequest): AsyncGenerator<Batch> {
  const range = request.range as unknown as Range;
  const { bound, batchLimit } = request;
  const { cursor, latest } = (request.position ?? {}) as Position;
  const isOpen = isOpenWindow(range);
  if (!isOpen || (bound !== undefined && latest === undefined)) yield* walk(collection, range, request);
  if (isOpen) {
    const window = { ...range.window!, from: cursor ?? range.window!.from };
    yield* readLatest(collection, {
      window,
      after: bound,
      lastId: latest,
      projection: collection.projection(request),
      index: (await cursorIndex(collection, window.field))?.name,
      sizing: sizing(collection.options.batchSize, batchLimit),
    });
  }
  if (bound !== undefined) yield Batch.from([], { reached: bound });
}

function keyToLookUp({ name, options }: Collection, keys: Batch, row: number): unknown[] {
  return options.key.map((field) => {
    const value = exactValue(keys, row, field);
    // A document may lack a field of a key that the user chose, and null finds such a document.
    if (value !== undefined || (field !== '_id' && !fieldOf(keys, row, field))) return value ?? null;
    throw new SyncError('permanent', `A document of ${name} has no ${field} that it can be looked up by.`, {
      fix: 'If it is a reject, give it up with `sync rejects dismiss`. Once it is corrected, a run with --full copies it.',
    });
  });
}

/** From the primary, so that the state read is no older than any that was sent before. */
export async function* lookup(
  collection: Collection,
  keys: Batch,
  projection: Document | undefined,
  options?: CursorOptions,
): AsyncGenerator<Batch> {
  const { key } = collection.options;
  const most = key.length > 1 ? COMPOUND_KEYS : Infinity;
  for (let row = 0; row < keys.length;) {
    const values: unknown[][] = [];
    for (let bytes = 0; row < keys.length && bytes < LOOKUP_BYTES && values.length < most; row++) {
      values.push(keyToLookUp(collection, keys, row));
      bytes += keys.document(row).length;
    }
    const filter = allOf(collection.options.filter, keyFilter(key, values));
    yield* rawCursor(
      collection.connection,
      { find: collection.name, filter, ...(projection && { projection }) },
      { ...options, primary: true },
    );
  }
}
