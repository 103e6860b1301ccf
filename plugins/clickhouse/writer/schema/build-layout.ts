// From a table and the job's options to a layout.
import { createHash } from 'node:crypto';
import { schemaChanges, shapeOfColumn } from './alter.js';
import { identityOf } from '../table/identity.js';
import { insertSettings } from './insert-settings.js';
import type { FieldColumn, Layout, LayoutColumn } from '../layout.js';
import { DELETED, EXTRA, KEY_TYPE, OWN_COLUMNS, SOURCE, SOURCE_KEY, VERSION } from '../column-names.js';
import { identifier, qualified, displayName } from '../../sql/quote.js';
import {
  type Column,
  columnNamed,
  deduplicates,
  isWritable,
  storageOf,
  type Table,
} from '../../sql/catalog.js';
import type { Target } from '../target.js';

export interface MappingFacts {
  wideDates: boolean;
  /** The RowBinary of each DEFAULT that is a constant, as base64. */
  constants: ReadonlyMap<string, string>;
  /** Set once the server has refused an ALTER. */
  alterRefused?: string;
}

/** The options of a column, or of the Nested column that it is a part of. */
function declarationOf({ name }: Column, { declared }: Target): ReturnType<typeof declared.get> {
  return declared.get(name) ?? declared.get(name.split('.', 1)[0]!);
}

/** The columns that are filled from fields. With `columns`, only those and the key. */
export function fieldColumnsOf(table: Table, target: Target): Column[] {
  const keys = target.keyColumns(table.columns);
  return table.columns.filter(
    (column) =>
      isWritable(column) &&
      !OWN_COLUMNS.includes(column.name) &&
      (!target.isListed || declarationOf(column, target) !== undefined || keys.includes(column)),
  );
}

function fieldColumn(column: Column, table: Table, target: Target, facts: MappingFacts): FieldColumn {
  const { options, stream } = target;
  const { name, type, metadata: note, defaultKind, defaultExpression } = column;
  const declared = declarationOf(column, target);
  const storage = storageOf(table);
  const identifies =
    deduplicates(table) &&
    target.keyColumns(storage.columns).some((key) => key.name === name && key.inSortingKey);
  const required = identifies || note?.required === true;
  const shape = shapeOfColumn(column, target);
  const spills =
    !required &&
    !target.isListed &&
    !(note?.shape ? target.isTyped(column) : declared?.type) &&
    columnNamed(table, EXTRA) !== undefined &&
    (table.metadata?.inferred === true || shape !== undefined);
  const isText = /^(LowCardinality\()?String\b/.test(type);
  const isToldApart =
    /^(LowCardinality\()?(String|U?Int\d+)\b/.test(type) &&
    columnNamed(storage, KEY_TYPE)?.inSortingKey === true;
  const { keyTypes } = target;
  const fieldType = target.typedFieldOf(column)?.type ?? (stream.schema && 'any');
  // The values of a typed field have one spelling each, unless they are free text.
  const isSpeltOnce = fieldType !== undefined && !['any', 'string', 'json'].includes(fieldType);
  const isDay = fieldType === 'date' && /\bDate(32)?\b/.test(type);
  return {
    role: 'field',
    name,
    type,
    paths: target.pathsOf(column),
    nesting: shape ? undefined : target.nestingOf(column),
    shape,
    fieldType,
    // A format could give two keys one text.
    formats: identifies && isText ? undefined : options.formats,
    emptyAsNull: options.emptyAsNull,
    nullAsDefault: options.nullAsDefault || (declared?.onLoss ?? options.onLoss)?.includes('null'),
    spills,
    required,
    spellsNull: identifies && isText && (fieldType ?? 'any') === 'any',
    // A rounded key could be another's, and a value that can go to `_extra` need not be changed at all.
    onLoss: identifies ? [] : (declared?.onLoss ?? (spills ? [] : (options.onLoss ?? []))),
    timezone: isDay ? undefined : (declared?.timezone ?? options.timezone),
    unit: declared?.unit,
    fallback: defaultKind && defaultExpression ? (facts.constants.get(name) ?? 'server') : undefined,
    guard:
      identifies && !isSpeltOnce && !(isText && (isToldApart || keyTypes.length === 0))
        ? { types: keyTypes, isToldApart }
        : undefined,
  };
}

function ownColumns(table: Table, target: Target): LayoutColumn[] {
  const [key] = target.keyColumns(table.columns);
  return table.columns.filter(isWritable).flatMap(({ name, type }): LayoutColumn[] => {
    if (name === VERSION) return [{ role: 'version', name, type }];
    if (name === EXTRA && !target.isListed) return [{ role: 'extra', name, type }];
    if (name === SOURCE) return [{ role: 'constant', name, type, value: target.sourceLabel(table) }];
    if (name === SOURCE_KEY) return [{ role: 'constant', name, type, value: target.sourceKey(table) }];
    return name === KEY_TYPE
      ? [{ role: 'keyType', name, type, path: target.stream.key.slice(0, 1), usual: key?.metadata?.keyType }]
      : [];
  });
}

export function layoutOf(table: Table, target: Target, facts: MappingFacts): Layout {
  const { options } = target;
  const fields = fieldColumnsOf(table, target).map((column) => fieldColumn(column, table, target, facts));
  const columns = [...fields, ...ownColumns(table, target)];
  const changes = facts.alterRefused ? 'keep' : schemaChanges(table, target);
  const isFull = changes === 'add' && target.infers && fields.length >= options.maxColumns;
  // The header names the columns, which keeps the URL short. Only an EPHEMERAL one must be listed as well.
  const isListed = table.columns.some(({ defaultKind }) => defaultKind === 'EPHEMERAL');
  const list = table.columns
    .filter((column) => isWritable(column) && column.name !== DELETED)
    .map(({ name }) => identifier(name));
  return {
    name: displayName(table),
    target: qualified(table) + (isListed ? ` (${list.join(', ')})` : ''),
    settings: insertSettings(table, target, columns),
    columns,
    identity: identityOf(table, target),
    newFields: target.isListed ? 'ignore' : isFull ? 'keep' : changes,
    extras: target.extras,
    guardedFields: target.request.accept.includes('field-absent')
      ? []
      : fields.flatMap(({ shape, paths }) => (shape ? [] : paths.at(-1)!.join('.'))),
    widens: changes !== 'keep',
    census: { flatten: options.flatten, subdocuments: options.subdocuments },
    wideDates: facts.wideDates,
    warnings: [
      ...(facts.alterRefused ? [facts.alterRefused] : []),
      ...(isFull
        ? [
            `${displayName(table)} is at its limit of ${options.maxColumns} columns, so further fields get none. \`writer.maxColumns\` raises it.`,
          ]
        : []),
    ],
  };
}

/**
 * Changes when rows written before would now come out differently. Columns that Tidemark adds by itself do not
 * count, nor do a wider type in the table or a kinder `onLoss`: those only let in what was rejected.
 */
export function mappingId(table: Table, target: Target): string {
  const { options, declared } = target;
  const given = [...declared].map(([name, { type, from, timezone, unit }]) => [
    name,
    type?.replace(/\s/g, ''),
    from,
    timezone,
    unit,
  ]);
  const matched = target.isListed
    ? []
    : fieldColumnsOf(table, target).filter((column) => !column.metadata && !target.keyFieldOf(column));
  const names = matched.map(({ name }) => name).filter((name) => !declared.has(name));
  const mapping = [
    given.sort(),
    names.sort(),
    !target.isListed,
    options.flatten,
    options.subdocuments,
    options.timezone,
    options.source,
    ...(options.formats ? [options.formats] : []),
  ];
  return createHash('sha256').update(JSON.stringify(mapping)).digest('hex').slice(0, 16);
}

/** An earlier release left the parts of a declared Nested column out of the id, in the run that created the table. */
export function formerMappingId(table: Table, target: Target): string {
  const columns = table.columns.filter((column) => declarationOf(column, target) === undefined);
  return mappingId({ ...table, columns }, target);
}
