// Gives a column of a history the type that it has in the table, unless that would change a stored value.
import { SyncError } from '../../../../src/plugin/index.js';
import { isForbidden } from '../../client/errors.js';
import { type Column, readTable, type Table } from '../../sql/catalog.js';
import { identifier, literal, qualified } from '../../sql/quote.js';
import { alterUnlessOutdated } from '../schema/guarded-alter.js';
import type { Target } from '../target.js';
import { rewrite } from './rewrite.js';

/** A double, after the name of the Tuple's field that holds it, if there is one, and the types around it. */
const DOUBLE = /(?:(`[^`]*`|\w+) )?(?:\w+\((?:String, )?)*Float(?:32|64)/g;

/** Whether the field of this name in a Tuple, or else the type itself, holds decimals. */
function holdsDecimals(type: string, field: string | undefined): boolean {
  const found = type.matchAll(/(?:(`[^`]*`|\w+) )?(?:\w+\((?:String, )?)*Decimal/g);
  return [...found].some(([, name]) => name === field);
}

/** The types that a column passes through. ClickHouse cuts a double short when it casts it to a decimal, so it is text first. */
export function typesOnTheWay(from: string, to: string): string[] {
  const asText = from.replace(DOUBLE, (double, field: string | undefined) =>
    holdsDecimals(to, field) ? double.replace(/Float\d+$/, 'String') : double,
  );
  return asText === from ? [to] : [asText, to];
}

/** Whether each stored value comes back the same from the new type. */
async function keepsValues(
  history: Table,
  column: Column,
  types: string[],
  { server }: Target,
): Promise<boolean> {
  // A number comes back from a time, but is not one.
  if (column.type.includes('Date') !== types.at(-1)!.includes('Date')) return false;
  const castThrough = (path: string[]): string =>
    path.reduce((value, type) => `CAST(${value}, ${literal(type)})`, identifier(column.name));
  const back = castThrough([...types, ...types.slice(0, -1), column.type]);
  // A negative number also comes back from an unsigned type.
  const signs = (value: string): string => `countSubstrings(toString(tuple(${value})), '-')`;
  const differences = [
    `toString(tuple(${back})) != toString(tuple(${identifier(column.name)}))`,
    ...(types.at(-1)!.includes('UInt')
      ? [`${signs(castThrough(types))} != ${signs(identifier(column.name))}`]
      : []),
  ];
  try {
    const query = `SELECT 1 FROM ${qualified(history)} WHERE ${differences.join(' OR ')} LIMIT 1`;
    return (await server.sendLong(query, { precise_float_parsing: 1 })).length === 0;
  } catch (error) {
    if (SyncError.from(error).kind === 'transient' || isForbidden(error)) throw error;
    return false;
  }
}

/**
 * Returns false if the column cannot get the type. After true, the caller must read the history again, since another
 * process may have changed the column first.
 */
export async function retype(
  history: Table,
  column: Column,
  wanted: Column,
  target: Target,
): Promise<boolean> {
  const types = typesOnTheWay(column.type, wanted.type);
  if (!(await keepsValues(history, column, types, target))) return false;
  let table = history;
  for (const type of types) {
    const alterations = [{ action: 'widen' as const, column: { ...wanted, type }, isRetyping: true }];
    if ((await alterUnlessOutdated({ table, alterations }, target, { alter_sync: '2' })) === 'outdated')
      break;
    table = (await readTable(target.server, history)) ?? table;
  }
  return true;
}

/** ClickHouse cannot alter the type of a sorting key. Returns false if a key would change. */
export async function retypeKey(
  history: Table,
  column: Column,
  wanted: Column,
  target: Target,
): Promise<boolean> {
  if (!(await keepsValues(history, column, [wanted.type], target))) return false;
  await rewrite(history, (each) => (each.name === column.name ? wanted : each), target);
  return true;
}
