// Finding a row's values in its BSON.
import { type BsonView, encodePath, type Type, Walker } from '../bson/view.js';
import type { Column } from './columns.js';

/** A value's type, and where it starts and ends. */
export interface Value {
  type: Type;
  at: number;
  end: number;
}

/** Gives each column's value in the document at an offset. A field whose own name has the dots comes first. */
export function valueFinder(
  source: BsonView,
  columns: readonly Column[],
): (offset: number, others?: Set<string>) => (Value | undefined)[] {
  const field = new Walker(source);
  const names = new Set(columns.map(({ name }) => name));
  const paths = columns.map(({ name }) => (name.includes('.') ? encodePath(...name.split('.')) : undefined));
  const current = (): Value => ({ type: field.type, at: field.at, end: field.end });
  return (offset, others) => {
    const found = new Map<string, Value>();
    field.enter(offset);
    while (field.next()) {
      const { name } = field;
      if (names.has(name)) found.set(name, current());
      else others?.add(name);
    }
    return columns.map(({ name }, index) => {
      const path = paths[index];
      return found.get(name) ?? (path && field.find(offset, path) ? current() : undefined);
    });
  };
}
