// How a document's row is found in a table, and how it is taken out.
import { columnsBehind } from './defaults.js';
import { engineArguments } from '../../sql/definition.js';
import type { RowIdentity } from '../layout.js';
import { DELETED, KEY_TYPE, SOURCE, SOURCE_KEY, VERSION } from '../column-names.js';
import { literal, qualified } from '../../sql/quote.js';
import { columnNamed, deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';

/** FINAL hides a tombstone only if the engine's second argument is the column that marks it. */
export function takesTombstones(table: Table): boolean {
  const [, flag] = engineArguments(storageOf(table).definition);
  return deduplicates(table) && flag === DELETED && columnNamed(table, DELETED) !== undefined;
}

/** Why rows cannot be matched with documents, if they cannot. */
export function matchHazard(table: Table, target: Target): string | null {
  const { key } = target.stream;
  if (key.length === 0) return 'the stream has no key';
  if (target.keyColumns(table.columns).length < key.length)
    return `it has no column for the key ${key.join(', ')}`;
  const isMixed = target.request.manyReaders || (target.hasSiblings && target.hasDistinctKeys);
  return isMixed && !table.metadata && !columnNamed(table, SOURCE)
    ? `several streams share it, and no column ${SOURCE} tells whose a row is`
    : null;
}

export function deleteHazard(table: Table, target: Target): string | null {
  const canDelete = takesTombstones(table) || table.engine.includes('MergeTree');
  return (
    matchHazard(table, target) ??
    (canDelete
      ? null
      : `its engine, ${table.engine}, cannot delete rows unless they are stored in a ReplacingMergeTree(${VERSION}, ${DELETED})`)
  );
}

export function identityOf(table: Table, target: Target): RowIdentity {
  const has = (name: string): boolean => columnNamed(table, name) !== undefined;
  const key = [...target.keyColumns(table.columns).map(({ name }) => name), ...[KEY_TYPE].filter(has)];
  // A tombstone replaces a row only if it sorts, is partitioned, expires and is sharded like it.
  const placing = columnsBehind(`${table.definition} ${table.local?.definition ?? ''}`, storageOf(table))
    .map(({ name }) => name)
    .filter((name) => ![...key, SOURCE, SOURCE_KEY, VERSION, DELETED].includes(name));
  return {
    table: qualified(table),
    key,
    source: has(SOURCE) ? literal(target.sourceLabel(table)) : null,
    sourceKey: has(SOURCE_KEY) ? literal(target.sourceKey(table)) : null,
    isVersioned: has(VERSION),
    tombstone: takesTombstones(table) ? { placing } : null,
  };
}
