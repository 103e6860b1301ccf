// Decides whether messages may name a stream's keys and cursor values.
import { isWithin } from '../../plugin/helpers/field-names.js';
import type { Shape } from '../../plugin/shape.js';
import type { Disclosure } from '../../state/store/disclosure.js';
import type { InspectedSource } from './inspection.js';

/** A step that changes the key or drops it may do so to hide it. One such step on the way to any writer counts. */
export function hidesKey(shapes: Iterable<Shape>): boolean {
  return [...shapes].some(({ keyIsDerived }) => keyIsDerived);
}

export function hidesCursor({ surveyed, stream, shapes, transforms }: InspectedSource): boolean {
  const cursor = surveyed.spec?.field;
  if (cursor === undefined) return false;
  const hidden = [...transforms].flatMap(([name, step]) => step.hides?.(shapes.get(name)!).paths ?? []);
  if (hidesKey(shapes.values())) hidden.push(...stream.key);
  return hidden.some((path) => isWithin(cursor, path));
}

export function disclosureOf(source: InspectedSource): Disclosure {
  const { reader, stream } = source;
  return {
    keyFields: hidesKey(source.shapes.values()) ? [] : stream.key,
    unreadableHasKey: reader.lookup !== undefined,
    showsCursor: !hidesCursor(source),
  };
}
