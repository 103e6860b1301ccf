// The values that a condition's path stands for, by MongoDB's rules for arrays.
import { Type } from '../../common/bson/view.js';
import { get, type Path } from '../bson/paths.js';
import { current, type Raw, readItems, walk } from '../bson/raw.js';
import { MISSING } from './order.js';

/** `isItem` is set for a value that was named by its place in an array. Its own items do not count. */
export type Visit = (value: Raw, isItem?: boolean) => boolean;

/** Whether a value that the path reaches passes. Where it reaches none, that is tested as missing. */
export function reaches(value: Raw, path: Path | null, test: Visit): boolean {
  if (!path) return test(value);
  if (value.type === Type.Array) {
    const { tail } = path;
    const passes = (item: Raw): boolean =>
      tail ? get(item, tail) !== undefined && reaches(item, tail, test) : test(item, true);
    return readItems(value).some(
      (item, index) =>
        (index === path.index && passes(item)) || (item.type === Type.Document && reaches(item, path, test)),
    );
  }
  if (value.type !== Type.Document) return test(MISSING);
  let isFound = false;
  for (const field = walk(value); field.next();) {
    const rest = path.after(field);
    if (rest === undefined) continue;
    if (reaches(current(field, value), rest, test)) return true;
    isFound = true;
  }
  return !isFound && test(MISSING);
}
