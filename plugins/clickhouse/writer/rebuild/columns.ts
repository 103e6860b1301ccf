// Finds what has become of each column of the old table in the new one.
import { isDeepStrictEqual } from 'node:util';
import {
  type Column,
  isInsertTime,
  isOwnColumn,
  isWritable,
  namesOf,
  type Table,
} from '../../sql/catalog.js';
import { type FieldPath, startsWith } from '../layout.js';
import type { Target } from '../target.js';

/** The field that the job writes into a column of the new table. */
export function newPath(column: Column, target: Target): FieldPath {
  return target.pathsOf(column).at(-1) ?? [];
}

/** The field that a column of the old table holds. The job may have given the column another one since. */
export function oldPath(column: Column, target: Target): FieldPath {
  return column.metadata ? (column.metadata.from ?? [column.name]) : newPath(column, target);
}

/** Whether one field is the other, or is inside it. */
export function overlap(a: FieldPath, b: FieldPath): boolean {
  return startsWith(a, b) || startsWith(b, a);
}

export function holdsField(column: Column): boolean {
  return isWritable(column) && !isOwnColumn(column);
}

/** Whether an inferred column holds its values as Extended JSON. */
export function holdsJsonText({ metadata }: Column): boolean {
  return metadata?.shape === 'json';
}

/** The old column that has the values of a new one, if there is one. */
export function findOrigin(column: Column, old: Table, target: Target): Column | undefined {
  if (isInsertTime(column)) return old.columns.find(isInsertTime);
  if (isOwnColumn(column)) return old.columns.find(({ name }) => name === column.name);
  const path = newPath(column, target);
  const holders = old.columns.filter(
    (each) => holdsField(each) && isDeepStrictEqual(oldPath(each, target), path),
  );
  const namesake = old.columns.find((each) => holdsField(each) && each.name === column.name);
  // A column that the user has named may have had any field, so there the name decides.
  return namesake && (holders.includes(namesake) || !namesake.metadata) ? namesake : holders[0];
}

/**
 * The old columns that the new table must get as they are, because it has no other place for their fields. A job that
 * lists its columns has chosen to do without the inferred ones.
 */
export function missingColumns(old: Table, present: readonly Column[], target: Target): Column[] {
  const names = namesOf(present);
  const paths = present.filter(holdsField).map((column) => newPath(column, target));
  const absent = old.columns.filter((column) => !isOwnColumn(column) && !names.includes(column.name));
  const stored = absent.filter((column) => {
    if (!column.metadata) return true;
    if (column.metadata.aliasOf !== undefined || target.isListed) return false;
    return !paths.some((path) => overlap(path, oldPath(column, target)));
  });
  return absent.filter((column) =>
    stored.some((each) => each === column || each.name === column.metadata?.aliasOf),
  );
}
