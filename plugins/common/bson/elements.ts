// Builds BSON from its pieces, and converts single values to and from it. An element is one whole field of a
// document: its type, name and value.
import { deserialize } from 'bson';
import { Batch } from '../../../src/plugin/index.js';
import { BsonView, type Type, Walker } from './view.js';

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

/** Encodes a value as BSON, and returns a walker that stands on it. Undefined becomes null. */
export function encodeValue(value: unknown): Walker {
  const field = new Walker(new BsonView(Batch.from([{ value: value ?? null }]).bytes), 0);
  field.next();
  return field;
}

/** Decodes a value's bytes as `Batch.row` does. */
export function decodeValue(type: Type, bytes: Uint8Array): unknown {
  const document = buildDocument([buildElement(type, 'value', bytes)]);
  return deserialize(document, { promoteValues: false, bsonRegExp: true }).value;
}
