// Works on a document's fields as bytes, so that a field that is not converted stays exactly as it is.
import { buildElement } from '../../../common/bson/elements.js';
import { BsonView, encodePath, Walker } from '../../../common/bson/view.js';

export const DOLLAR = 0x24;

export function renameField({ type, value }: Walker, name: string): Buffer {
  return buildElement(type, name, value);
}

/** The first of these paths that the document has. */
export function fieldAt(document: Buffer, ...paths: string[][]): Walker | undefined {
  const field = new Walker(new BsonView(document));
  return paths.some((path) => field.find(0, encodePath(...path))) ? field : undefined;
}

/** Yields the same walker once for each field, so read what you need before the next step. */
export function* walkFields(document: Buffer): Generator<Walker> {
  for (const field = new Walker(new BsonView(document), 0); field.next();) yield field;
}

/** The top-level fields by their names. If a name occurs twice, the first field is used. */
export function indexElements(document: Buffer): Map<string, Buffer> {
  const elements = new Map<string, Buffer>();
  for (const { name, element: bytes } of walkFields(document))
    if (!elements.has(name)) elements.set(name, bytes);
  return elements;
}

export function withoutId(document: Buffer): Buffer[] {
  const elements: Buffer[] = [];
  for (const field of walkFields(document)) if (field.name !== '_id') elements.push(field.element);
  return elements;
}
