// Takes values from a reply so that they can be sent back in a query.
import { BSON } from 'mongodb';
import type { Batch, CursorType, CursorValue } from '../../../src/plugin/index.js';
import { buildDocument, fieldAt, firstField } from '../../common/bson/elements.js';
import { Type, Walker } from '../../common/bson/view.js';
import { decodeKey, KeyFields } from '../../common/read/keys.js';
import { cursorValue } from '../../common/read/cursor-value.js';

export const ID_KEY = new KeyFields(['_id']);

/** A walker on the field at a dotted path in one row, if it is there. */
export function findField(batch: Batch, row: number, path: string): Walker | undefined {
  return batch.offsets[row] === undefined ? undefined : fieldAt(batch.document(row), path.split('.'));
}

/** The field at a dotted path in one row as a cursor value, if it is one of that type. */
export function cursorAt(batch: Batch, row: number, path: string, type: CursorType): CursorValue | undefined {
  const field = findField(batch, row, path);
  return field && cursorValue(field, type);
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

/**
 * A row's top-level field as a value for a query. Undefined if the row lacks it, or if the driver could not send it
 * back byte for byte, as with invalid UTF-8. A slightly different value would find other documents.
 */
export function exactValue(batch: Batch, row: number, name: string): unknown {
  const field = findField(batch, row, name);
  if (!field) return undefined;
  const value = decode(field);
  return buildDocument([field.element]).equals(BSON.serialize({ [name]: value })) ? value : undefined;
}

/** A row's `_id` as text that can be saved. Undefined if it has no `exactValue`. */
export function idText(batch: Batch, row: number): string | undefined {
  return exactValue(batch, row, '_id') === undefined ? undefined : ID_KEY.text(batch.document(row));
}

/** The reverse of `idText`. */
export function idValue(text: string): unknown {
  return decode(firstField(decodeKey(text)));
}
