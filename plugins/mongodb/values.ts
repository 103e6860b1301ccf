// Values on their way from a reply into a query.
import { BSON, type Document } from 'mongodb';
import type { Batch, CursorValue, Window } from '../../src/plugin/index.js';
import { documentOf, pathOf, Source, Type, Walker } from '../common/bson.js';

const ID = pathOf('_id');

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

/** A walker on the field at a dotted path in one row, if it is there. */
export function fieldOf(batch: Batch, row: number, path: string): Walker | undefined {
  const walker = new Walker(new Source(batch.bytes));
  return row >= 0 && row < batch.length && walker.find(batch.offsets[row]!, pathOf(...path.split('.')))
    ? walker
    : undefined;
}

/** Sub-documents become Maps, since an object would reorder keys that look like numbers, and order matters. */
function decode(field: Walker): unknown {
  if (field.type !== Type.Document) {
    const options = { promoteValues: false, bsonRegExp: true, validation: { utf8: false } };
    return Object.values(BSON.deserialize(documentOf([field.element]), options))[0];
  }
  const entries = new Map<string, unknown>();
  for (const inner = new Walker(field.source, field.at); inner.next();)
    entries.set(inner.name, decode(inner));
  return entries;
}

/** The `_id` that `idText` took. */
export function idValue(text: string): unknown {
  const walker = new Walker(new Source(Buffer.from(text, 'base64')));
  walker.find(0, ID);
  return decode(walker);
}

/**
 * A row's `_id` as text that can be saved. Undefined if the driver could not send it back byte for byte, as
 * with invalid UTF-8: resuming from a near miss could skip documents.
 */
export function idText(batch: Batch, row: number): string | undefined {
  const field = fieldOf(batch, row, '_id');
  if (!field) return undefined;
  const exact = documentOf([field.element]);
  return exact.equals(BSON.serialize({ _id: decode(field) })) ? exact.toString('base64') : undefined;
}

/** A scan in cursor order meets a document again if it is updated meanwhile. The later state is kept. */
export function lastOfEachId(batch: Batch): Batch {
  const walker = new Walker(new Source(batch.bytes));
  const rows = new Map<string | number, number>();
  batch.offsets.forEach((start, row) => {
    const id = walker.find(start, ID) ? batch.bytes.toString('latin1', walker.nameAt - 1, walker.end) : row;
    rows.delete(id);
    rows.set(id, row);
  });
  return rows.size === batch.length ? batch : batch.select([...rows.values()]);
}
