// Values as their BSON bytes. A round trip through objects would reorder names that are numbers, and alter some values.
import { Decimal128 } from 'bson';
import type { Batch, FieldType } from '../../../src/plugin/index.js';
import { buildDocument, buildElement, decodeValue, encodeValue } from '../../common/bson/elements.js';
import { jsonText } from '../../common/bson/extended-json.js';
import { isPlain } from '../../common/bson/plain-names.js';
import { formatValue } from '../../common/bson/value-text.js';
import { BsonView, MalformedBson, MAX_DEPTH, Type, Walker } from '../../common/bson/view.js';
import type { TimeOptions } from '../../common/time/times.js';

export interface Raw {
  type: Type;
  bytes: Buffer;
  /** How deeply the value is nested. */
  depth?: number;
}

export type Entry = [name: string, value: Raw];

export const NULL: Raw = { type: Type.Null, bytes: Buffer.alloc(0) };

export const isNull = ({ type }: Raw): boolean => type === Type.Null || type === Type.Undefined;
export const isContainer = ({ type }: Raw): boolean => type === Type.Document || type === Type.Array;
export const isSame = (a: Raw, b: Raw): boolean => a.type === b.type && a.bytes.equals(b.bytes);

export function rawRow(batch: Batch, row: number): Raw {
  return { type: Type.Document, bytes: batch.document(row) };
}

export function walk({ bytes, depth = 0 }: Raw): Walker {
  if (depth > MAX_DEPTH) throw new MalformedBson(`more than ${MAX_DEPTH} levels of nesting`);
  return new Walker(new BsonView(bytes), 0);
}

/** The value that the walker stands on, in the container that it walks. */
export function current(field: Walker, { depth = 0 }: Raw): Raw {
  return { type: field.type, bytes: field.value, depth: depth + 1 };
}

export function readEntries(container: Raw): Entry[] {
  const entries: Entry[] = [];
  for (const field = walk(container); field.next();) entries.push([field.name, current(field, container)]);
  return entries;
}

export const readItems = (array: Raw): Raw[] => readEntries(array).map(([, item]) => item);

/** A whole field: type, name and value. */
export const elementOf = ([name, { type, bytes }]: Entry): Buffer => buildElement(type, name, bytes);

/** Replaces a document's bytes from `start` to `end` with one field. */
export function spliceField(document: Raw, start: number, end: number, entry: Entry): Raw {
  const { bytes } = document;
  const elements = [bytes.subarray(4, start), elementOf(entry), bytes.subarray(end, -1)];
  return { ...document, bytes: buildDocument(elements) };
}

export function rawDocument(entries: readonly Entry[]): Raw {
  return { type: Type.Document, bytes: buildDocument(entries.map(elementOf)) };
}

export function rawArray(items: readonly Raw[]): Raw {
  return { ...rawDocument(items.map((item, index) => [String(index), item])), type: Type.Array };
}

export function rawString(text: string): Raw {
  const size = Buffer.byteLength(text) + 1;
  const bytes = Buffer.allocUnsafe(4 + size);
  bytes.writeInt32LE(size);
  bytes.write(text, 4);
  bytes[3 + size] = 0;
  return { type: Type.String, bytes };
}

export const readString = ({ bytes }: Raw): string => bytes.toString('utf8', 4, bytes.length - 1);

export const decimalText = ({ bytes }: Raw): string => new Decimal128(bytes).toString();

export const isUuid = ({ type, bytes }: Raw): boolean =>
  type === Type.Binary && new BsonView(bytes).isUuid(0);

/** Encodes a value as the BSON library does. */
export function encode(value: unknown): Raw {
  const field = encodeValue(value);
  return { type: field.type, bytes: field.value };
}

/** Encodes an array or a plain object. `encodeItem` encodes each value in it. Anything else gives undefined. */
export function encodeContainer(value: unknown, encodeItem: (item: unknown) => Raw): Raw | undefined {
  if (Array.isArray(value)) return rawArray(value.map(encodeItem));
  if (!isPlain(value)) return undefined;
  return rawDocument(Object.entries(value).map(([name, item]) => [name, encodeItem(item)]));
}

/** Decodes a document or an array. `decodeItem` decodes each value in it. */
export function decodeContainer(container: Raw, decodeItem: (item: Raw) => unknown): object {
  const entries = readEntries(container).map(([name, item]) => [name, decodeItem(item)] as const);
  return container.type === Type.Array ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** Decodes a value as `Batch.row` does. */
export function decode(value: Raw): unknown {
  return value.type === Type.String ? readString(value) : decodeValue(value.type, value.bytes);
}

/** A value as the writers write it in text. Null is empty. */
export function formatRaw(value: Raw, type?: FieldType, options?: TimeOptions): string {
  const plain = isContainer(value) ? undefined : decode(value);
  if (isContainer(value) || (plain instanceof Date && Number.isNaN(plain.getTime())))
    return jsonText(new BsonView(value.bytes), value.type, 0);
  return formatValue(plain, type, options) ?? '';
}
