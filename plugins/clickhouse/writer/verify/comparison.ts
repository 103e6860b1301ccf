// Which of a table's rows and columns a comparison is about.
import {
  type Field,
  type InspectRequest,
  type ReadBackRequest,
  SyncError,
} from '../../../../src/plugin/index.js';
import { holdsJson } from '../../sql/types.js';
import { columnsBehind, isRepeatable, withDefaults } from '../table/defaults.js';
import { effectsOn } from '../effects.js';
import { RowEncoder } from '../encode/row-encoder.js';
import { matchHazard } from '../table/identity.js';
import type { Layout, LayoutColumn } from '../layout.js';
import { DELETED } from '../column-names.js';
import { identifier, qualified, displayName } from '../../sql/quote.js';
import { ownRowsCondition, windowCondition } from '../queries.js';
import { columnNamed, deduplicates, storageOf, type Table } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { versionOf } from '../table/versions.js';

export interface Subject {
  layout: Layout;
  keysOnly: boolean;
  /** The FROM and WHERE of the stream's current rows. */
  current: string;
  /** A condition. Undefined if the table has no column to tell by. */
  inWindow: string | undefined;
  keyHash: string;
  /** The columns of the stream's key, with its fields, their BSON types, and what a schema says of them. */
  key: { columns: LayoutColumn[]; fields: string[]; types: string[]; typed: (Field | undefined)[] };
  /** The columns whose values must agree, and those of them that go into digests. */
  compared: LayoutColumn[];
  scanned: LayoutColumn[];
  /** For enclosed rows that have the `present` columns: the compared ones whose value is known, after this WITH clause. */
  enclosed(present: readonly LayoutColumn[]): { known: LayoutColumn[]; clause: string };
  /** Whether a row that differs in these columns would stay beside a new one. */
  outlivesResend(columns: readonly string[]): boolean;
}

/** In a tuple, a null hashes like any value. Equal JSON can be stored in different ways, but prints alike. */
export function hashOf(columns: readonly Pick<LayoutColumn, 'name' | 'type'>[]): string {
  const terms = columns.map(
    ({ name, type }) => `tuple(${holdsJson(type) ? `toString(${identifier(name)})` : identifier(name)})`,
  );
  return terms.length > 0 ? `cityHash64(${terms.join(', ')})` : 'toUInt64(0)';
}

/** One of these that no sampled document fills, such as `loadedAt DEFAULT now()`, would make a suspect of every row. */
async function neverFilled(
  volatile: LayoutColumn[],
  layout: Layout,
  request: InspectRequest,
): Promise<LayoutColumn[]> {
  if (volatile.length === 0) return [];
  const filled = new RowEncoder(layout)
    .encode(await request.sample())
    .groups.flatMap((group) => group.columns);
  return volatile.filter((column) => !filled.includes(column));
}

function obstacle(table: Table, target: Target): string | null {
  const replacing = target.options.postSql?.find((statement) => {
    const filled = statement.replaceAll('{table}', () => qualified(table));
    const effects = effectsOn(table, filled, table.database);
    return effects.includes('empties') || (effects.includes('deletes') && effects.includes('redefines'));
  });
  if (replacing !== undefined) return `postSql takes them away, with \`${replacing}\``;
  return table.engine === 'Null' ? 'it keeps none' : matchHazard(table, target);
}

export async function subjectOf(
  table: Table,
  target: Target,
  layout: Layout,
  request: InspectRequest,
  { keysOnly, window }: ReadBackRequest,
): Promise<Subject> {
  const hazard = obstacle(table, target);
  if (hazard) throw SyncError.refused(`The rows of ${displayName(table)} cannot be compared: ${hazard}.`);

  const { identity } = layout;
  const keyColumns = identity.key.map((name) => layout.columns.find((column) => column.name === name)!);
  const compared = layout.columns.filter(
    (column) =>
      !keysOnly &&
      (column.role === 'field' || column.role === 'extra') &&
      !keyColumns.includes(column) &&
      columnNamed(table, column.name)?.defaultKind !== 'EPHEMERAL',
  );
  const volatile = compared.filter(
    (column) =>
      column.role === 'field' &&
      column.fallback === 'server' &&
      !isRepeatable(columnNamed(table, column.name)!, table),
  );
  const unscanned = await neverFilled(volatile, layout, request);
  const storage = storageOf(table);
  // A new row loses to a stored one with a greater value in a version column of the user's own.
  const deciding = columnsBehind(`${storage.sortingKey} ${versionOf(table)}`, storage).map(
    ({ name }) => name,
  );
  const live = columnNamed(table, DELETED) ? ` AND NOT ${DELETED}` : '';
  return {
    layout,
    keysOnly,
    current: `FROM ${identity.table}${deduplicates(table) ? ' FINAL' : ''} WHERE ${ownRowsCondition(table, target) ?? '0'}${live}`,
    inWindow: window ? windowCondition(table, target, window) : '1',
    keyHash: hashOf(keyColumns),
    key: {
      columns: keyColumns.filter(({ role }) => role === 'field'),
      fields: target.stream.key,
      types: target.keyTypes,
      typed: target.keyColumns(table.columns).map((column) => target.typedFieldOf(column)),
    },
    compared,
    scanned: compared.filter((column) => !unscanned.includes(column)),
    enclosed(present) {
      const known = compared.filter((column) => present.includes(column) || !volatile.includes(column));
      return { known, clause: withDefaults(known, present, table) };
    },
    outlivesResend: (columns) => !deduplicates(table) || columns.some((name) => deciding.includes(name)),
  };
}
