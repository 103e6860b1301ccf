// The checks of a table that the writer makes before a run.
import {
  type ExpectedField,
  formatList,
  quoteForJob,
  renameAdvice,
  type Rule,
} from '../../../src/plugin/index.js';
import { mayHaveTextKey } from '../../common/write/checks.js';
import { SOURCE } from '../../common/write/shared-tables.js';
import { type Layout, writtenColumns } from './layout.js';
import type { Table, Target } from './target.js';

interface TableFacts {
  table: Table;
  target: Target;
  layout: Layout;
  isEmpty: boolean;
  /** Whether the stream's state was saved for this table. */
  isKnown: boolean;
}

/** The rule that a table breaks if the job's `columns` do not match it. */
export const COLUMN_MISSING = 'column-missing';

export function describeUnmatched(fields: string[], title: string): string {
  return `${title} has no column for ${formatList(fields)}, so ${fields.length === 1 ? 'it is' : 'they are'} not copied.`;
}

export const ADD_COLUMNS = 'Add the columns, or name those to be filled in `columns`.';

export function resendHazard({ match, mode }: Layout): string | null {
  return match.length === 0 && mode === 'insert' ? 'it has no unique key that the stream fills' : null;
}

export function deleteHazard({ key, source }: Layout, { stream, isShared }: Target): string | null {
  if (stream.key.length === 0) return 'the stream has no key';
  if (key.length === 0) return `it has no column for ${formatList(stream.key)}`;
  return isShared && source === null ? `streams share it, and it has no column ${SOURCE}` : null;
}

export const TABLE_RULES: Rule<TableFacts>[] = [
  {
    rule: 'table-transactions',
    level: 'fatal',
    test: ({ table, target: { title, sql } }) =>
      !table.hasTransactions && {
        message: `The engine of ${title} has no transactions, so a refused batch would be stored in part.`,
        fix: `Run ALTER TABLE ${sql} ENGINE = InnoDB.`,
      },
  },
  {
    rule: 'columns-unfed',
    level: 'fatal',
    test({ table, layout }) {
      const { feeds, title, leftovers } = layout;
      const fed = writtenColumns(layout);
      const unfed = table.columns.filter(
        ({ name, isNullable, fill }) => !isNullable && !fill && !fed.includes(name),
      );
      const fix = 'Name the field of each column in `columns`, or use `byPosition`.';
      if (feeds.length === 0 && leftovers !== 'keep')
        return { message: `No field of the source has the name of a column of ${title}.`, fix };
      const message = `No field fills ${formatList(unfed.map(({ name }) => name))} of ${title}, which cannot be NULL.`;
      return unfed.length > 0 && { message, fix };
    },
  },
  {
    rule: 'field-unmatched',
    level: 'warning',
    test({ target: { stream, options }, layout: { feeds, title, leftovers } }) {
      if (options.columns || leftovers === 'keep') return undefined;
      const lost = (stream.schema ?? [])
        .map(({ name }) => name)
        .filter((name) => !feeds.some(({ from }) => from === name));
      return lost.length > 0 && { message: describeUnmatched(lost, title), fix: ADD_COLUMNS };
    },
  },
  {
    rule: 'table-owner',
    level: 'fatal',
    test({ table, target, layout: { source, mode, title }, isEmpty, isKnown }) {
      if (!table.metadata || target.owns(table) || isEmpty || isKnown) return undefined;
      if (source !== null || mode !== 'upsert' || target.options.mode) return undefined;
      return {
        message: `${title} was created for ${table.metadata.job}/${table.metadata.stream}, whose rows this stream would overwrite where keys are equal.`,
        fix: 'If that is meant, set `mode: upsert`. Otherwise write to another table, or give both jobs a `source` and a new table.',
      };
    },
  },
  {
    rule: 'table-shared-keys',
    level: 'fatal',
    // An insert needs no rule: it rejects the second row, which fails the run.
    test: ({ target, layout: { match, mode, title } }) =>
      target.isShared &&
      mode !== 'insert' &&
      !match.includes(SOURCE) && {
        message: `Several streams may write to ${title}. Where two have a row with the same ${formatList(match)}, only one is kept.`,
        fix: `Add a text column ${SOURCE} to the table and to that key.`,
      },
  },
  {
    rule: 'table-duplicates',
    level: 'fatal',
    test({ target: { request, stream }, layout: { key, match, title } }) {
      if (!request.isIncremental || stream.key.length === 0) return undefined;
      const fix = `Give it a primary key of ${formatList(key.length > 0 ? key : stream.key)}.`;
      if (match.length === 0) {
        const message = `${title} has no unique key that the stream fills, so a row that has changed is added beside its old state.`;
        return { message, fix };
      }
      const others = match.filter((name) => name !== SOURCE && !key.includes(name));
      const holdsKey = others.length < match.length && key.every((name) => match.includes(name));
      const message = `The unique key of ${title} includes ${formatList(others)}. When that changes, the row is added beside its old state.`;
      return holdsKey && others.length > 0 && { message, fix };
    },
  },
  {
    rule: 'table-key',
    level: 'fatal',
    test: ({ target: { stream }, layout: { match, matchesKey, mode, title } }) =>
      stream.key.length > 0 &&
      mode !== 'insert' &&
      !matchesKey && {
        message: `${title} finds its rows by ${formatList(match)} and not by ${formatList(stream.key)}, so different documents with the same ${formatList(match)} become one row.`,
        fix: `Give it a primary key of ${formatList(stream.key)}.`,
      },
  },
  {
    rule: 'table-inserts-only',
    level: 'warning',
    test({ target: { options, request, stream }, layout: { match, mode, title } }) {
      if (!request.isIncremental || stream.key.length === 0) return undefined;
      if (options.mode || mode !== 'insert' || match.length === 0) return undefined;
      return {
        message: `Rows are only inserted into ${title}, so one that has changed is rejected.`,
        fix: `To replace the row with the same ${formatList(match)}, set \`mode: upsert\`.`,
      };
    },
  },
  {
    rule: 'key-folded',
    level: 'fatal',
    test({ target: { stream, dialect }, layout: { feeds, match, matchesKey, mode, title } }) {
      const folded = feeds.filter(({ name, foldsText }) => foldsText && match.includes(name));
      const rejectsSecond = mode === 'insert' || (mode === 'upsert' && matchesKey && dialect.hasExactKeys);
      if (folded.length === 0 || rejectsSecond || (matchesKey && !mayHaveTextKey(stream))) return undefined;
      return {
        message: `${title} ignores case in ${formatList(folded.map(({ name }) => name))}, so of keys such as "a" and "A" only one is stored.`,
        fix: 'Give the column a binary collation.',
      };
    },
  },
  {
    rule: 'key-mixed',
    level: 'fatal',
    test: ({ target: { stream }, layout: { matchesKey, mode, title } }) =>
      matchesKey &&
      mode !== 'insert' &&
      (stream.keyTypes?.length ?? 0) > 1 && {
        message: `The keys are of several types (${formatList(stream.keyTypes ?? [])}), and those that read alike, such as 1 and "1", become one row of ${title}.`,
        fix: 'Copy each type with its own filter and `source`.',
      },
  },
];

/** The fields that the columns are filled from, each with the advice for a field that has a similar name. */
export function listExpectedFields(table: Table, target: Target, { feeds }: Layout): ExpectedField[] {
  const { options, stream } = target;
  if (options.byPosition) return [];
  if (options.columns) {
    return feeds.map(({ name, from }) => ({
      field: from,
      fixFor: (other) => `In \`columns\`, write \`${quoteForJob(name)}: ${quoteForJob(other)}\`.`,
    }));
  }
  // Tidemark has named the columns of its own table after their fields.
  if (table.metadata) return [];
  const names = table.columns.map(({ name }) => name.toLowerCase());
  const hasColumn = (field: string): boolean =>
    [field, field.split('.', 1)[0]!].some((each) => names.includes(each.toLowerCase()));
  return table.columns
    .filter(({ fill }) => fill !== 'generated')
    .map(({ name, fill }) => ({
      field: feeds.find((feed) => feed.name === name)?.from ?? name,
      fixFor(other) {
        // A column such as `id serial` is not meant for the key of the documents.
        const isOwnKey = fill === 'computed' && stream.key.includes(other);
        return hasColumn(other) || isOwnKey ? undefined : renameAdvice(other, name);
      },
    }));
}
