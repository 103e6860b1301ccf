// Works on a document's fields as bytes, so that a field that is not converted stays exactly as it is.
import { buildElement, decodeValue } from '../../../common/bson/elements.js';
import { BsonView, encodePath, Walker } from '../../../common/bson/view.js';

export const DOLLAR = 0x24;

export function renamed({ type, source, at, end }: Walker, name: string): Buffer {
  return buildElement(type, name, source.bytes.subarray(at, end));
}

export function decodeField(field: Walker): unknown {
  return decodeValue(field.type, field.source.bytes.subarray(field.at, field.end));
}

/** The first of these paths that the document has. */
export function fieldAt(document: Buffer, ...paths: string[][]): Walker | undefined {
  const field = new Walker(new BsonView(document));
  return paths.some((path) => field.find(0, encodePath(...path))) ? field : undefined;
}

/** A walker that is on each of the document's fields in turn. */
export function* fieldsOf(document: Buffer): Generator<Walker> {
  for (const field = new Walker(new BsonView(document), 0); field.next();) yield field;
}

/** The top-level fields by their names. If a name occurs twice, the first field is used. */
export function elementsOf(document: Buffer): Map<string, Buffer> {
  const elements = new Map<string, Buffer>();
  for (const { name, element: bytes } of fieldsOf(document))
    if (!elements.has(name)) elements.set(name, bytes);
  return elements;
}

export function withoutId(document: Buffer): Buffer[] {
  const elements: Buffer[] = [];
  for (const field of fieldsOf(document)) if (field.name !== '_id') elements.push(field.element);
  return elements;
}
