// How a stream's documents become a table's rows.
import { type FieldType, SyncError } from '../../../src/plugin/index.js';
import { fieldsByPosition } from '../../common/write/positions.js';
import { sourceLabel } from '../../common/write/shared-tables.js';
import { suggestion } from '../client/errors.js';
import { named } from '../named.js';
import type { Mode } from '../options.js';
import { type Column, EXTRA, SOURCE, type Table, type Target } from './target.js';

export interface Feed extends Column {
  /** The dotted path of its field, and that field's type if it is known. */
  from: string;
  fromType?: FieldType;
}

/** Plain data, which a sink is opened with. */
export interface Layout {
  table: string;
  title: string;
  feeds: Feed[];
  mode: Mode;
  /** The columns that hold the stream's key. Empty unless all of it has columns. */
  key: string[];
  /** The unique index that a row meets its earlier self in. Empty if there is none. */
  match: string[];
  /** Whether `match` holds all of the key, so that no two documents share a row. */
  matchesKey: boolean;
  hasOtherUniques: boolean;
  /** The value of `_source`, where the table has that column. */
  source: string | null;
  /** What becomes of fields without a column. Where they are `report`ed, any field may turn up. */
  leftovers: 'ignore' | 'report' | 'keep';
  /** The fields whose other spellings stop the run. */
  guardedFields: string[];
  isOwn: boolean;
}

function hasOwnSource({ columns }: Table, { stream, options, isShared }: Target): boolean {
  const isFed = (options.columns ?? stream.schema)?.some(({ name }) => name === SOURCE);
  return columns.some(({ name }) => name === SOURCE) && (isShared || !isFed);
}

function declaredFeeds(table: Table, { options, title }: Target): Feed[] | undefined {
  return options.columns?.map(({ name, from }) => {
    const column = named(table.columns, name);
    const names = table.columns.map((each) => each.name);
    if (!column) throw SyncError.refused(`${title} has no column named ${name}.`, suggestion(name, names));
    if (column.fill === 'generated')
      throw SyncError.refused(`The column ${name} of ${title} is generated.`, 'Take it out of `columns`.');
    return { ...column, from };
  });
}

function feedsOf(table: Table, target: Target): Feed[] {
  const { options, stream, title } = target;
  const reserved = [hasOwnSource(table, target) && SOURCE, table.note?.inferred && EXTRA];
  const open = table.columns.filter(({ name, fill }) => fill !== 'generated' && !reserved.includes(name));
  const declared = declaredFeeds(table, target)?.filter(({ name }) => !reserved.includes(name));
  // A table that Tidemark created holds the key, whether or not it is among the fields that were asked for.
  const keyFeeds = (fed: string[]): Feed[] =>
    open.flatMap((each) =>
      table.note && stream.key.includes(each.name) && !fed.includes(each.name)
        ? { ...each, from: each.name }
        : [],
    );

  let feeds: Feed[];
  if (options.byPosition) {
    const extras = keyFeeds(stream.schema?.map(({ name }) => name) ?? []).map(({ name }) => name);
    const columns = declared ?? open.filter(({ name }) => !extras.includes(name));
    const fields = fieldsByPosition(
      stream,
      columns.map(({ name }) => name),
      title,
    );
    feeds = columns.map((column, index) => ({ ...column, from: fields[index]!.name }));
  } else if (declared) {
    feeds = declared;
  } else if (stream.schema) {
    const { schema } = stream;
    feeds = open.flatMap((column) => {
      const field = named(schema, column.name);
      return field && named(open, field.name) === column ? { ...column, from: field.name } : [];
    });
  } else feeds = open.map((column) => ({ ...column, from: column.name }));

  const all = [...feeds, ...keyFeeds(feeds.map(({ name }) => name))];
  return all.map((feed) => ({
    ...feed,
    fromType: stream.schema?.find(({ name }) => name === feed.from)?.type,
  }));
}

export function layoutOf(table: Table, target: Target): Layout {
  const { options, stream, request, job, isShared } = target;
  const feeds = feedsOf(table, target);
  const source = hasOwnSource(table, target)
    ? sourceLabel(job, options.source, options.table, request)
    : null;
  const isOpen = !options.columns && !stream.schema;
  const uniques = table.indexes.filter(({ isUnique }) => isUnique).map(({ columns }) => columns);

  const holders = stream.key.map((field) => {
    const all = feeds.filter(({ from }) => from === field).map(({ name }) => name);
    return all.find((name) => uniques.flat().includes(name)) ?? all[0];
  });
  const key = holders.includes(undefined) ? [] : (holders as string[]);
  // Where any field may turn up, a column that the server numbers is taken to be the server's.
  const isFed = (name: string): boolean =>
    (name === SOURCE && source !== null) ||
    key.includes(name) ||
    feeds.some((feed) => feed.name === name && !(isOpen && feed.fill === 'computed'));
  const usable = uniques.filter((columns) => columns.every(isFed));
  const byKey =
    key.length > 0 ? usable.find((columns) => key.every((name) => columns.includes(name))) : undefined;
  const match = byKey ?? usable[0] ?? [];
  const isSafe = byKey !== undefined && (!isShared || byKey.includes(SOURCE));

  return {
    table: target.sql,
    title: target.title,
    feeds,
    mode: match.length === 0 ? 'insert' : (options.mode ?? (isSafe ? 'upsert' : 'insert')),
    key,
    match,
    matchesKey: byKey !== undefined,
    hasOtherUniques: uniques.length > 1,
    source,
    leftovers: table.note?.inferred && !options.columns ? 'keep' : isOpen ? 'report' : 'ignore',
    guardedFields: request.accept.includes('field-absent') ? [] : feeds.map(({ from }) => from),
    isOwn: table.note !== undefined,
  };
}
