// Builds BSON from its pieces, finds fields in it, and converts single values to and from it. An element is one
// whole field of a document: its type, name and value.
import { deserialize } from 'bson';
import { Batch } from '../../../src/plugin/index.js';
import { BsonView, encodePath, type Type, Walker } from './view.js';

export function buildElement(type: Type, name: string, value: Uint8Array): Buffer {
  const element = Buffer.allocUnsafe(Buffer.byteLength(name) + 2 + value.length);
  element[0] = type;
  const nameEnd = 1 + element.write(name, 1);
  element[nameEnd] = 0;
  element.set(value, nameEnd + 1);
  return element;
}

export function buildDocument(elements: readonly Uint8Array[]): Buffer {
  const document = Buffer.concat([Buffer.alloc(4), ...elements, Buffer.alloc(1)]);
  document.writeInt32LE(document.length);
  return document;
}

export function encodeElement(name: string, value: unknown): Uint8Array {
  return Batch.encode(new Map([[name, value]])).subarray(4, -1);
}

/** Returns a walker that stands on the first field of a document. */
export function firstField(document: Buffer): Walker {
  const field = new Walker(new BsonView(document), 0);
  field.next();
  return field;
}

/** Returns a walker that stands on the first of these paths that the document has. */
export function fieldAt(document: Buffer, ...paths: string[][]): Walker | undefined {
  const field = new Walker(new BsonView(document));
  return paths.some((path) => field.find(0, encodePath(...path))) ? field : undefined;
}

/** Yields the same walker for each top-level field of the documents, so read what you need before the next step. */
export function* walkFields(bytes: Buffer, offsets: Iterable<number> = [0]): Generator<Walker> {
  const field = new Walker(new BsonView(bytes));
  for (const start of offsets) {
    field.enter(start);
    while (field.next()) yield field;
  }
}

/** Encodes a value as BSON, and returns a walker that stands on it. Undefined becomes null. */
export function encodeValue(value: unknown): Walker {
  return firstField(Batch.from([{ value: value ?? null }]).bytes);
}

/** Decodes a value's bytes as `Batch.row` does. */
export function decodeValue(type: Type, bytes: Uint8Array): unknown {
  const document = buildDocument([buildElement(type, 'value', bytes)]);
  return deserialize(document, { promoteValues: false, bsonRegExp: true }).value;
}
