// Works on a document's fields as bytes, so that a field that is not converted stays exactly as it is.
import { buildElement, walkFields } from '../../../common/bson/elements.js';
import type { Walker } from '../../../common/bson/view.js';

export const DOLLAR = 0x24;

export function renameField({ type, value }: Walker, name: string): Buffer {
  return buildElement(type, name, value);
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
