// Gives a column of a history the type that it has in the table, unless that would change a stored value.
import { SyncError } from '../../../../src/plugin/index.js';
import { stillRunningError } from '../../../common/write/scripts.js';
import { errorCode, isForbidden } from '../../client/errors.js';
import { type Column, namesOf, readTable, type Table } from '../../sql/catalog.js';
import { identifier, literal, qualified } from '../../sql/quote.js';
import { declaration } from '../schema/ddl.js';
import { alterUnlessOutdated } from '../schema/guarded-alter.js';
import type { Target } from '../target.js';

const ALREADY_RUNNING = 216;

/**
 * The types that a column passes through. ClickHouse cuts a double short when it casts it to a decimal, so such a double
 * becomes text first. The pattern takes in the name of a Tuple's field, since not every field need become a decimal.
 */
export function typesOnTheWay(from: string, to: string): string[] {
  const asText = from.replace(
    /((?:(?:`[^`]*`|\w+) )?(?:\w+\((?:String, )?)*)Float(?:32|64)/g,
    (float, before: string) => {
      const becomesDecimal = before.includes(' ') ? to.includes(`${before}Decimal`) : to.includes('Decimal');
      return becomesDecimal ? `${before}String` : float;
    },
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

/**
 * ClickHouse cannot change the type of a sorting key. So the history is copied, and the copy takes its place in the same
 * statement. Returns false if a key would change.
 */
export async function retypeKey(history: Table, column: Column, wanted: Column, target: Target): Promise<boolean> {
  if (!(await keepsValues(history, column, [wanted.type], target))) return false;
  const columns = history.columns.map((each) => (each.name === column.name ? wanted : each));
  const values = namesOf(columns).map((name) =>
    name === column.name ? `CAST(${identifier(name)}, ${literal(wanted.type)})` : identifier(name),
  );
  const declarations = columns.map(declaration).join(', ');
  const named = values.map((value, index) => `${value} AS _tm_${index}`).join(', ');
  const outer = namesOf(columns).map((name, index) => `_tm_${index} AS ${identifier(name)}`);
  // A copy that an earlier run has started must not replace the table after this run has written to it.
  const id = `tidemark-history-${history.uuid ?? ''}`;
  const statement = `CREATE OR REPLACE TABLE ${qualified(history)} (${declarations}) ENGINE = ${history.definition}
    AS (SELECT ${outer.join(', ')} FROM (SELECT ${named} FROM ${qualified(history)} FINAL)) COMMENT ${literal(history.comment)}`;
  await target.server.send(statement, { id }).catch((error: unknown) => {
    throw errorCode(error) === ALREADY_RUNNING ? stillRunningError('ClickHouse', error) : error;
  });
  return true;
}
