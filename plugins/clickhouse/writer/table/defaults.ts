// What can be told of the values that the server fills in.
import { mentions } from '../../sql/expression.js';
import type { LayoutColumn } from '../layout.js';
import { OWN_COLUMNS } from '../column-names.js';
import { identifier, literal } from '../../sql/quote.js';
import { type Column, isWritable, type Table } from '../../sql/catalog.js';

/** Functions whose value depends on when or where they are called. */
const VOLATILE =
  /\b(now\w*|today|yesterday|current\w*|UTC_?timestamp|rand\w*|generate\w+|dict\w+|joinGet\w*|hostName|FQDN|serverUUID|\w*query_?ID|rowNumber\w+|blockNumber|getMacro|getSetting)\b/i;

export function isVolatile(expression: string): boolean {
  // Only calls count, since a column may have a name such as `currentStatus`.
  return (expression.match(/\w+(?=\s*\()/g) ?? []).some((name) => VOLATILE.test(name));
}

/** A column, and all that its DEFAULT depends on. */
export function closureOf(columns: readonly Column[], table: Table): Column[] {
  const found = new Set(columns);
  // The loop also visits what it adds.
  for (const { defaultExpression } of found)
    for (const column of table.columns) if (mentions(defaultExpression, column.name)) found.add(column);
  return [...found];
}

/** The written columns that `expression` depends on, directly or through computed ones. */
export function columnsBehind(expression: string, table: Table): Column[] {
  const named = table.columns.filter(({ name }) => mentions(expression, name));
  return closureOf(named, table).filter((column) => isWritable(column) && column.defaultKind !== 'EPHEMERAL');
}

/** Whether the column's DEFAULT gives the same value whenever it is worked out. */
export function isRepeatable(column: Column, table: Table): boolean {
  return closureOf([column], table).every(
    ({ name, defaultExpression }) => !OWN_COLUMNS.includes(name) && !VOLATILE.test(defaultExpression),
  );
}

/** A WITH clause that defines the `wanted` columns which are not `present`. Their DEFAULTs must be repeatable. */
export function withDefaults(
  wanted: readonly LayoutColumn[],
  present: readonly LayoutColumn[],
  table: Table,
): string {
  const isIn = (list: readonly LayoutColumn[], { name }: Column): boolean =>
    list.some((each) => each.name === name);
  const lacking = table.columns.filter((column) => isIn(wanted, column) && !isIn(present, column));
  const aliases = closureOf(lacking, table)
    .filter((column) => !isIn(present, column))
    .map(({ name, type, defaultExpression }) => {
      const value = defaultExpression || `defaultValueOfTypeName(${literal(type)})`;
      return `CAST(${value}, ${literal(type)}) AS ${identifier(name)}`;
    });
  return aliases.length > 0 ? `WITH ${aliases.join(', ')} ` : '';
}
