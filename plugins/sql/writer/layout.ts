// How a stream's documents become a table's rows.
import { type FieldType, SyncError } from '../../../src/plugin/index.js';
import { EXTRA } from '../../common/write/created-tables.js';
import { fieldsToGuard } from '../../common/write/lookalike-guard.js';
import { SOURCE, sourceLabel } from '../../common/write/shared-tables.js';
import { missingColumn } from '../../common/read/streams.js';
import { fillByPosition } from '../../common/write/positions.js';
import { findByName, type Mode } from '../dialect.js';
import type { Column, Table, Target } from './target.js';

/** A column together with the field that fills it. */
export interface Feed extends Column {
  /** The dotted path of the field. */
  from: string;
  /** The type of the field, if the stream's schema gives it. */
  fromType?: FieldType;
}

/**
 * The coordinator builds a layout, and each sink is opened with it. It travels as JSON, and Temporal stores it, so
 * its keys must not change.
 */
export interface Layout {
  table: string;
  title: string;
  feeds: Feed[];
  mode: Mode;
  /** The columns that hold the stream's key. It is empty unless every field of the key has a column. */
  key: string[];
  /** The columns of the unique index by which a row finds its earlier state. It is empty if there is no such index. */
  match: string[];
  /** Whether `match` holds all of the key, so that no two documents share a row. */
  matchesKey: boolean;
  hasOtherUniques: boolean;
  /** The value of `_source`, where the table has that column. */
  source: string | null;
  /** What becomes of fields without a column: nothing, a warning, or a place in `_extra`. */
  leftovers: 'ignore' | 'report' | 'keep';
  /** The fields that stop the run if a document has them in another spelling. */
  guardedFields: string[];
  /** Whether Tidemark created the table. */
  isOwn: boolean;
}

export function isTextColumn({ feeds }: Layout, name: string): boolean {
  return feeds.some((feed) => feed.name === name && feed.type.kind === 'text');
}

/** Whether the table has a column `_source` that holds the stream's label, and not a field of the documents. */
function hasLabelColumn({ columns }: Table, { stream, options, isShared }: Target): boolean {
  const isFed = (options.columns ?? stream.schema)?.some(({ name }) => name === SOURCE);
  return columns.some(({ name }) => name === SOURCE) && (isShared || !isFed);
}

function declaredFeeds(table: Table, { options, title }: Target): Feed[] | undefined {
  return options.columns?.map(({ name, from }) => {
    const column = findByName(table.columns, name);
    if (!column) throw missingColumn(title, name, table.columns);
    if (column.fill === 'generated')
      throw SyncError.refused(`The column ${name} of ${title} is generated.`, 'Take it out of `columns`.');
    return { ...column, from };
  });
}

function buildFeeds(table: Table, target: Target): Feed[] {
  const { options, stream, title } = target;
  const reserved = [hasLabelColumn(table, target) && SOURCE, table.metadata?.inferred && EXTRA];
  const fillable = table.columns.filter(({ name, fill }) => fill !== 'generated' && !reserved.includes(name));
  const declared = declaredFeeds(table, target)?.filter(({ name }) => !reserved.includes(name));
  // A table that Tidemark created holds the key, whether or not it is among the fields that were asked for.
  const unfedKey = (fed: readonly { name: string }[]): Column[] =>
    fillable.filter(
      ({ name }) => table.metadata && stream.key.includes(name) && !fed.some((each) => each.name === name),
    );
  const byOwnName = (column: Column): Feed => ({ ...column, from: column.name });

  const { schema } = stream;
  let feeds: Feed[];
  if (options.byPosition) {
    const extras = unfedKey(schema ?? []);
    feeds = fillByPosition(stream, declared ?? fillable.filter((column) => !extras.includes(column)), title);
  } else if (declared) {
    feeds = declared;
  } else if (schema) {
    feeds = fillable.flatMap((column) => {
      const field = findByName(schema, column.name);
      return field && findByName(fillable, field.name) === column ? { ...column, from: field.name } : [];
    });
  } else feeds = fillable.map(byOwnName);

  const all = [...feeds, ...unfedKey(feeds).map(byOwnName)];
  return all.map((feed) => ({ ...feed, fromType: schema?.find(({ name }) => name === feed.from)?.type }));
}

export function buildLayout(table: Table, target: Target): Layout {
  const { options, stream, request, job, isShared } = target;
  const feeds = buildFeeds(table, target);
  const label = sourceLabel(job, options.source, options.table, request);
  const source = hasLabelColumn(table, target) ? label : null;
  const takesAnyField = !options.columns && !stream.schema;
  const uniques = table.indexes.filter(({ isUnique }) => isUnique).map(({ columns }) => columns);

  const holders = stream.key.map((field) => {
    const all = feeds.filter(({ from }) => from === field).map(({ name }) => name);
    return all.find((name) => uniques.flat().includes(name)) ?? all[0];
  });
  const key = holders.includes(undefined) ? [] : (holders as string[]);
  // Without a list of fields, assume that the documents do not fill a column whose values the server computes.
  const isFed = (name: string): boolean =>
    (name === SOURCE && source !== null) ||
    key.includes(name) ||
    feeds.some((feed) => feed.name === name && !(takesAnyField && feed.fill === 'computed'));
  const usable = uniques.filter((columns) => columns.every(isFed));
  const byKey =
    key.length > 0 ? usable.find((columns) => key.every((name) => columns.includes(name))) : undefined;
  const match = byKey ?? usable[0] ?? [];
  // In a shared table, an upsert could replace another stream's row unless the label is a part of the index.
  const canUpsert = byKey !== undefined && (!isShared || byKey.includes(SOURCE));

  return {
    table: target.sql,
    title: target.title,
    feeds,
    mode: match.length === 0 ? 'insert' : (options.mode ?? (canUpsert ? 'upsert' : 'insert')),
    key,
    match,
    matchesKey: byKey !== undefined,
    hasOtherUniques: uniques.length > 1,
    source,
    leftovers: table.metadata?.inferred && !options.columns ? 'keep' : takesAnyField ? 'report' : 'ignore',
    guardedFields: fieldsToGuard(
      request,
      feeds.map(({ from }) => from),
    ),
    isOwn: table.metadata !== undefined,
  };
}

/** The columns that every row fills, in the order of its values. */
export function writtenColumns({ feeds, source, leftovers }: Layout): string[] {
  const names = feeds.map(({ name }) => name);
  return [...names, ...(source === null ? [] : [SOURCE]), ...(leftovers === 'keep' ? [EXTRA] : [])];
}
