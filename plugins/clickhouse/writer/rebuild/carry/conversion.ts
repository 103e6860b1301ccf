// The SQL that turns a row of the old table into one of the new, and that tells whether all of its values survive.
import { EXTRA } from '../../../../common/write/created-tables.js';
import { type Column, isWritable, type Table } from '../../../sql/catalog.js';
import { identifier, literal } from '../../../sql/quote.js';
import { baseType, isComposite, isTime, tryParseType, withoutNullable } from '../../../sql/types.js';
import type { Target } from '../../target.js';
import { findOrigin, holdsField, holdsJsonText, newPath, oldPath, overlap } from '../columns.js';

/** One column's values on their way into the new table. Both expressions are about a row of the old one. */
export interface Conversion {
  from: Column;
  /** Absent if the new table has no place for the values. */
  to?: Column;
  value: string;
  /** The condition under which the value stays the same. Absent if it always does. */
  fits?: string;
}

export interface RowConversion {
  /** The columns that the server can convert. */
  conversions: Conversion[];
  /** The columns of Extended JSON whose values the new table holds in another form. They must be encoded again. */
  jsonColumns: Column[];
  /** The new columns that those values go to. */
  encodedColumns: Column[];
}

const isNullable = (type: string): boolean => /^(LowCardinality\()?Nullable\(/.test(type);

/** A value can be converted only within its family. A number that became a time, say, would need a unit. */
function familyOf(column: Column): 'json' | 'time' | 'composite' | 'scalar' | undefined {
  const parsed = tryParseType(column.type);
  const type = parsed && withoutNullable(parsed);
  if (holdsJsonText(column)) return 'json';
  if (!type || type.kind === 'json') return undefined;
  return isTime(type) ? 'time' : isComposite(type) ? 'composite' : 'scalar';
}

/** Only a row that has no value in the column loses nothing. */
function withoutPlace(from: Column): Conversion {
  const old = identifier(from.name);
  return { from, value: old, fits: /^(Array|Map)\(/.test(from.type) ? `empty(${old})` : `isNull(${old})` };
}

/** Values go by way of their text, since a direct cast may wrap an integer, or give a double digits that it never had. */
function convert(from: Column, to: Column): Conversion {
  const old = identifier(from.name);
  const [type, family] = [literal(baseType(to.type)), familyOf(from)];
  const keepsNull = isNullable(to.type) ? '1' : '0';
  if (baseType(from.type) === baseType(to.type) && (family === familyOf(to) || !to.metadata?.shape)) {
    if (!isNullable(from.type) || isNullable(to.type)) return { from, to, value: old };
    return { from, to, value: `assumeNotNull(${old})`, fits: `isNotNull(${old})` };
  }
  if (family === undefined || family !== familyOf(to)) return withoutPlace(from);

  const cast = {
    time: `accurateCastOrNull(${old}, ${type})`,
    composite: `CAST(toString(${old}), ${type})`,
    scalar: `accurateCastOrNull(toString(${old}), ${type})`,
    json: old,
  }[family];
  const isSame = family === 'time' ? `${cast} = ${old}` : `toString(${cast}) = toString(${old})`;
  const value = isNullable(to.type) ? cast : `assumeNotNull(${cast})`;
  return { from, to, value, fits: `if(isNull(${old}), ${keepsNull}, ifNull(${isSame}, 0))` };
}

export function planConversion(old: Table, next: Table, target: Target): RowConversion {
  const stored = next.columns.filter((column) => isWritable(column) && column.defaultKind !== 'EPHEMERAL');
  const placesOf = (from: Column): Column[] =>
    stored.filter((to) => holdsField(to) && overlap(newPath(to, target), oldPath(from, target)));
  const staysJson = (from: Column): boolean =>
    placesOf(from).every(
      (to) =>
        to.name === from.name && (holdsJsonText(to) || (!to.metadata && baseType(to.type) === 'String')),
    );
  const jsonColumns = old.columns.filter((from) => holdsJsonText(from) && !staysJson(from));
  const encodedColumns = jsonColumns.flatMap(placesOf);
  if (jsonColumns.length > 0) encodedColumns.push(...stored.filter(({ name }) => name === EXTRA));

  const converted = stored.flatMap((to) => {
    const from = encodedColumns.includes(to) ? undefined : findOrigin(to, old, target);
    return from ? [convert(from, to)] : [];
  });
  const isHandled = (from: Column): boolean =>
    jsonColumns.includes(from) || converted.some((each) => each.from === from);
  // A job that lists its columns has chosen to do without the fields that have none.
  const left = old.columns.filter(
    (from) =>
      holdsField(from) &&
      from.defaultKind !== 'EPHEMERAL' &&
      !isHandled(from) &&
      (!target.isListed || placesOf(from).length > 0),
  );
  return { conversions: [...converted, ...left.map(withoutPlace)], jsonColumns, encodedColumns };
}
