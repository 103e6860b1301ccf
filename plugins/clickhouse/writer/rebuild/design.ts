// Designs the new table of a rebuild: what the job would create, with all of the old table that the job does not change.
import { isDeepStrictEqual } from 'node:util';
import { jsonHash } from '../../../../src/plugin/index.js';
import { formatComment } from '../../../common/write/created-tables.js';
import { SOURCE } from '../../../common/write/shared-tables.js';
import { type Column, columnNamed, isOwnColumn, isWritable, namesOf, type Table } from '../../sql/catalog.js';
import { DELETED, KEY_TYPE, SOURCE_KEY, SYNCED_AT, VERSION } from '../../sql/column-names.js';
import type { TableMetadata } from '../../sql/comments.js';
import { clauseOf, splitList } from '../../sql/expression.js';
import type { TableName } from '../../sql/quote.js';
import type { Options } from '../options.js';
import { assembleTable, designColumns, type StreamColumns } from '../schema/create.js';
import { createTable } from '../schema/ddl.js';
import type { Target } from '../target.js';
import { holdsField, holdsJsonText, missingColumns, newPath, oldPath, overlap } from './columns.js';
import { type Definition, definitionIn, formatColumn } from './definition.js';

export interface DefinedTable {
  table: Table;
  definition: Definition;
}

/** The columns that no field's values and no option have made. The user has added them, or has edited their comments. */
export function usersColumns(old: Table, target: Target): Column[] {
  return old.columns.filter(
    (column) =>
      !column.metadata &&
      !isOwnColumn(column) &&
      !(
        isWritable(column) &&
        (target.declarationOf(column) ?? target.keyFieldOf(column) ?? target.typedFieldOf(column))
      ),
  );
}

/** The old table's settings, and its TTL if the user has added that. */
function inheritedOptions(
  { definition, metadata }: Table,
  options: Options,
): Pick<Options, 'ttl' | 'settings'> {
  const list = clauseOf(definition, 'SETTINGS');
  const settings = (list ? splitList(list) : []).map((item): [string, string | number] => {
    const [, name = '', value = ''] = /^(\w+) = (.*)$/s.exec(item) ?? [];
    const text = /^'(.*)'$/s.exec(value)?.[1]?.replace(/\\(.)/gs, '$1');
    return [name, text ?? (Number.isSafeInteger(Number(value)) ? Number(value) : value)];
  });
  return {
    ttl: options.ttl ?? (metadata?.hasTtl ? undefined : clauseOf(definition, 'TTL')),
    settings: { ...Object.fromEntries(settings), ...options.settings },
  };
}

/** It changes when the user changes a part of the old table that the new one inherits. Runs do not change it. */
export function hashInheritedParts({ table, definition }: DefinedTable, target: Target): string {
  const users = namesOf(usersColumns(table, target));
  return jsonHash([
    [...definition.columns].flatMap(([name, column]) =>
      users.includes(name) ? formatColumn(column) : column.rest ? [name, column.rest] : [],
    ),
    definition.additions,
    inheritedOptions(table, target.options),
    [SOURCE, SOURCE_KEY, KEY_TYPE].filter((name) => columnNamed(table, name)),
  ]);
}

/** A column that the job still chooses keeps the DEFAULT and the comment that the user gave it. */
function withUsersEdits(column: Column, before: Column | undefined, target: Target): Column {
  if (!before) return column;
  const { defaultKind, defaultExpression } = before.defaultKind === 'DEFAULT' ? before : column;
  const edited = {
    ...column,
    defaultKind,
    defaultExpression,
    comment: before.metadata ? undefined : before.comment,
  };
  if (target.keyFieldOf(column) === undefined) return edited;
  // `_id_type` is empty in the rows whose keys have this type, so both tables must agree on it.
  const metadata = { ...column.metadata, keyType: before.metadata?.keyType };
  return { ...edited, metadata: (metadata.keyType ?? metadata.from) === undefined ? undefined : metadata };
}

/**
 * Inferred columns stay as they are unless the layout changes. Their types have met all documents, and not only a
 * sample, and queries rely on them.
 */
function inheritFields(designed: Column[], old: Table, target: Target): Column[] {
  const layout = old.metadata?.subdocuments;
  const keepsLayout = layout === target.inference.subdocuments;
  const users = usersColumns(old, target);
  const inferred = keepsLayout ? old.columns.filter(({ metadata }) => metadata?.shape) : [];
  const isInferred = (column: Column): boolean =>
    column.metadata?.shape !== undefined && !target.declarationOf(column);

  const chosen = designed.flatMap((column): Column[] => {
    const before = columnNamed(old, column.name);
    if (before && users.includes(before) && !column.metadata?.required) return [before];
    if (!isInferred(column)) return [withUsersEdits(column, before, target)];
    const path = newPath(column, target);
    const [same, other] = [true, false].map((isSame) =>
      inferred.filter(
        (each) =>
          overlap(oldPath(each, target), path) && isDeepStrictEqual(oldPath(each, target), path) === isSame,
      ),
    );
    if (before && same!.includes(before)) return [before];
    // This sample may make a map of a sub-document that has columns, or the reverse.
    return layout === 'typed' && other!.length > 0 ? [] : [column];
  });
  const stored = namesOf(chosen.filter(holdsField));
  const present = chosen.filter(
    ({ metadata }) => metadata?.aliasOf === undefined || stored.includes(metadata.aliasOf),
  );
  // In a new layout, a field that the sample lacks gets its columns when the load meets it.
  const missing = missingColumns(old, present, target).filter(
    (column) => column.name !== SYNCED_AT && (keepsLayout || !holdsJsonText(column)),
  );
  // `SELECT *` keeps its order, and new columns come last. Only a job that lists its columns changes that.
  const positions = new Map(old.columns.map(({ name }, position) => [name, position]));
  const positionOf = ({ name }: Column): number =>
    target.isListed ? 0 : (positions.get(name) ?? positions.size);
  return [...present, ...missing].sort((a, b) => positionOf(a) - positionOf(b));
}

function inheritColumns(designed: StreamColumns, old: Table, target: Target): StreamColumns {
  const named = (...names: string[]): Column[] => names.flatMap((name) => columnNamed(old, name) ?? []);
  return {
    fields: inheritFields(designed.fields, old, target),
    labels: named(SOURCE, SOURCE_KEY),
    keyType: columnNamed(old, KEY_TYPE) ? named(KEY_TYPE) : designed.keyType,
  };
}

/** Adds the codecs, the TTLs of columns, the indexes, the projections and the constraints. */
function inheritDefinition(designed: DefinedTable, old: DefinedTable): Definition {
  const columns = new Map(designed.definition.columns);
  for (const [name, column] of columns) {
    const before = old.definition.columns.get(name);
    if (!before) continue;
    const keepsType = columnNamed(old.table, name)?.type === columnNamed(designed.table, name)?.type;
    columns.set(name, { ...column, codec: (keepsType && before.codec) || column.codec, rest: before.rest });
  }
  return { ...designed.definition, columns, additions: old.definition.additions };
}

/** `live` is the stream at the old table. `metadata` has the keys of the new table's comment that the rebuild sets. */
export async function designNextTable(
  old: DefinedTable,
  live: Target,
  name: TableName,
  metadata: Pick<TableMetadata, 'view' | 'build' | 'replaces' | 'dropsAt'>,
): Promise<DefinedTable> {
  const target = live.at(name);
  const columns = inheritColumns(await designColumns(target), old.table, target);
  const options = { ...live.options, ...inheritedOptions(old.table, live.options) };
  const assembled = assembleTable(live.at(name, undefined, options), columns);

  // The rows keep their labels, and the notes in these two comments say how they were written and how they are deleted.
  const { job, owner } = old.table.metadata!;
  const hasTtl = live.options.ttl !== undefined || undefined;
  const merged = { ...assembled.metadata!, job, owner, hasTtl, ...metadata };
  const table = {
    ...assembled,
    metadata: merged,
    comment: formatComment(merged),
    columns: assembled.columns.map((column) =>
      [VERSION, DELETED].includes(column.name)
        ? { ...column, comment: columnNamed(old.table, column.name)?.comment }
        : column,
    ),
  };
  const definition = await definitionIn(live.server, createTable(table, target));
  return { table, definition: inheritDefinition({ table, definition }, old) };
}
