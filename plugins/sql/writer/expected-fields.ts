// The fields that a table's columns are filled from, with the advice for a field that has another name.
import { type ExpectedField, quoteForJob, renameAdvice } from '../../../src/plugin/index.js';
import type { Layout } from './layout.js';
import type { Table, Target } from './target.js';

export function expectedFieldsOf(
  table: Table,
  { options, stream }: Target,
  { feeds }: Layout,
): ExpectedField[] {
  if (options.byPosition) return [];
  if (options.columns) {
    return feeds.map(({ name, from }) => ({
      field: from,
      fixFor: (other) => `In \`columns\`, write \`${quoteForJob(name)}: ${quoteForJob(other)}\`.`,
    }));
  }
  // Tidemark has named the columns of its own table after their fields.
  if (table.note) return [];
  const hasColumn = (field: string): boolean =>
    table.columns.some(({ name }) =>
      [field, field.split('.', 1)[0]!].some((each) => each.toLowerCase() === name.toLowerCase()),
    );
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
