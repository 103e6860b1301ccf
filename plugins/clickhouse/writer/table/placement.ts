// Where a row is stored. A new row replaces an old one only if both have the same sorting key, partition and shard.
import { type Column, columnNamed, namesOf, storageOf, type Table } from '../../sql/catalog.js';
import { DELETED, VERSION } from '../../sql/column-names.js';
import { clauseOf, engineArguments, flattenList, splitList, withoutDirection } from '../../sql/expression.js';
import { plainName, significantTokens } from '../../sql/lexer.js';
import type { Target } from '../target.js';
import { inputsOf, isVolatile } from './defaults.js';

/** Functions that never give one result for two values. The hashes among them have at least 128 bits. */
const ONE_TO_ONE =
  /^(toString|hex|unhex|reverse|negate|toLowCardinality|toNullable|toUUID|toFixedString|toU?Int(64|128|256)|sipHash128|MD5|SHA\d+)$/i;

/** The column that `expression` names, alone or inside one-to-one functions. Its different values stay different. */
export function columnKeptBy(expression: string): string | undefined {
  const tokens = significantTokens(withoutDirection(expression));
  const [first, second] = tokens;
  const last = tokens.at(-1);
  if (last && (tokens.length === 1 || (tokens.length === 3 && second?.source === '.')))
    return plainName(last);
  if (!first || !ONE_TO_ONE.test(first.source) || second?.source !== '(' || last?.source !== ')')
    return undefined;
  const [argument] = splitList(expression.slice(expression.indexOf('(') + 1, expression.lastIndexOf(')')));
  return columnKeptBy(argument!);
}

/** Whether rows that differ in this column always differ in their sorting key. */
export function isSortedBy(table: Table, name: string): boolean {
  const storage = storageOf(table);
  const keeps = (expression: string): boolean => {
    const kept = columnKeptBy(expression);
    const column = kept === undefined ? undefined : columnNamed(storage, kept);
    return kept === name || (column !== undefined && keeps(column.defaultExpression));
  };
  return flattenList(storage.sortingKey).some(keeps);
}

export function partitionKeyOf(table: Table): string {
  return clauseOf(storageOf(table).definition, 'PARTITION BY') ?? '';
}

/** Empty for a table with one shard. */
export function shardingKeyOf({ engine, definition, hasOneShard }: Table): string {
  return engine === 'Distributed' && !hasOneShard ? (engineArguments(definition)[0] ?? '') : '';
}

export function shardsAtRandom(table: Table): boolean {
  return isVolatile(shardingKeyOf(table));
}

/** The inputs of `expression` that can differ between two rows of one document. */
export function changingInputs(expression: string, table: Table, target: Target): Column[] {
  const fields = namesOf(target.fieldColumns(table).filter((column) => !target.keyFieldOf(column)));
  return inputsOf(expression, table).filter(
    ({ name, defaultExpression }) =>
      [...fields, VERSION, DELETED].includes(name) || isVolatile(defaultExpression),
  );
}

/** The expressions that together say where a row is stored. */
export function placementKeys(table: Table): string[] {
  return [storageOf(table).sortingKey, partitionKeyOf(table), shardingKeyOf(table)]
    .flatMap(flattenList)
    .filter((item) => item !== '' && item !== 'tuple()')
    .map(withoutDirection);
}
