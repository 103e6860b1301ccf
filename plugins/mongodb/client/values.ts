// Values on their way from a reply into a query.
import { BSON, type Document } from 'mongodb';
import type { Batch, CursorValue, Window } from '../../../src/plugin/index.js';
import { BsonView, encodePath, Type, Walker } from '../../common/bson/view.js';
import { buildDocument } from '../../common/bson/elements.js';

const ID = encodePath('_id');
/** The most keys of several fields for one `keyFilter`. The server tests each document against them one by one. */
export const COMPOUND_KEYS = 500;

export function toBson(value: CursorValue): unknown {
  return (BSON.EJSON.deserialize({ value }, { relaxed: false }) as Document).value;
}

export function windowFilter(window: Window | undefined): Document | undefined {
  if (!window) return undefined;
  const { field, from, before } = window;
  return {
    [field]: {
      ...(from !== undefined && { $gte: toBson(from) }),
      ...(before !== undefined && { $lt: toBson(before) }),
    },
  };
}

/** Finds the documents that have one of `keys`, each of which lists a value for every field. */
export function keyFilter(fields: readonly string[], keys: readonly unknown[][]): Document {
  // An index serves these lists, also through a view.
  const lists = Object.fromEntries(fields.map((field, at) => [field, { $in: keys.map((key) => key[at]) }]));
  if (fields.length === 1) return lists;
  const exactly = (key: unknown[]): Document =>
    Object.fromEntries(fields.map((field, at) => [field, { $eq: key[at] }]));
  return { ...lists, $or: keys.map(exactly) };
}

/** A walker on the field at a dotted path in one row, if it is there. */
export function fieldOf(batch: Batch, row: number, path: string): Walker | undefined {
  const walker = new Walker(new BsonView(batch.bytes));
  return row >= 0 && row < batch.length && walker.find(batch.offsets[row]!, encodePath(...path.split('.')))
    ? walker
    : undefined;
}

/** Sub-documents become Maps, since an object would reorder keys that look like numbers, and order matters. */
function decode(field: Walker): unknown {
  if (field.type !== Type.Document) {
    const options = { promoteValues: false, bsonRegExp: true, validation: { utf8: false } };
    return Object.values(BSON.deserialize(buildDocument([field.element]), options))[0];
  }
  const entries = new Map<string, unknown>();
  for (const inner = new Walker(field.source, field.at); inner.next();)
    entries.set(inner.name, decode(inner));
  return entries;
}

/** The `_id` that `idText` took. */
export function idValue(text: string): unknown {
  const walker = new Walker(new BsonView(Buffer.from(text, 'base64')));
  walker.find(0, ID);
  return decode(walker);
}

/**
 * A row's top-level field as a value for a query. Undefined if the row lacks it, or if the driver could not send it
 * back byte for byte, as with invalid UTF-8: a near miss would find other documents.
 */
export function exactValue(batch: Batch, row: number, name: string): unknown {
  const field = fieldOf(batch, row, name);
  if (!field) return undefined;
  const value = decode(field);
  return buildDocument([field.element]).equals(BSON.serialize({ [name]: value })) ? value : undefined;
}

/** A row's `_id` as text that can be saved. Undefined if it has no `exactValue`. */
export function idText(batch: Batch, row: number): string | undefined {
  if (exactValue(batch, row, '_id') === undefined) return undefined;
  return buildDocument([fieldOf(batch, row, '_id')!.element]).toString('base64');
}

/** A scan in cursor order meets a document again if it is updated meanwhile. The later state is kept. */
export function lastOfEachKey(batch: Batch, key: readonly string[]): Batch {
  const walker = new Walker(new BsonView(batch.bytes));
  const paths = key.map((field) => encodePath(field));
  const rows = new Map<string | number, number>();
  batch.offsets.forEach((start, row) => {
    let text = '';
    for (const path of paths)
      if (walker.find(start, path)) text += batch.bytes.toString('latin1', walker.nameAt - 1, walker.end);
    rows.delete(text || row);
    rows.set(text || row, row);
  });
  return rows.size === batch.length ? batch : batch.select([...rows.values()]);
}
