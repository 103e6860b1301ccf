// Which fields a writer of text takes, and in what order.
import {
  type Batch,
  type Field,
  formatList,
  type InspectRequest,
  type Need,
  pluralize,
  SyncError,
} from '../../../src/plugin/index.js';
import { walkFields } from '../bson/elements.js';
import type { FormatOptions } from './options.js';

export type Column = Pick<Field, 'name' | 'type'>;

export type Columns = {
  /** Null for whole documents. Empty if no document has been seen yet. */
  list: Column[] | null;
  /** Set if they come from a sample, so that a document may have others. */
  areSampled: boolean;
};

const MAX_SAMPLED = 1000;

export const untyped = (name: string): Column => ({ name, type: 'any' });

/** The top-level fields in the order first seen. */
function findColumns(batch: Batch): Column[] {
  const names = new Set<string>();
  for (const { name } of walkFields(batch.bytes, batch.offsets))
    if (names.add(name).size === MAX_SAMPLED) break;
  return [...names].map(untyped);
}

/** If the sample had no fields, the first batch decides the columns. */
export function columnsForBatch(columns: Columns, batch: Batch): Columns {
  return columns.list?.length === 0 ? { ...columns, list: findColumns(batch) } : columns;
}

export async function chooseColumns(options: FormatOptions, request: InspectRequest): Promise<Columns> {
  const { schema } = request.stream;
  const typeOf = (name: string): Column['type'] => schema?.find((each) => each.name === name)?.type ?? 'any';
  const names = options.columns ?? schema?.map(({ name }) => name);
  const list = names?.map((name) => ({ name, type: typeOf(name) })) ?? null;
  const { header } = options;
  if (Array.isArray(header) && header.length !== list?.length)
    throw SyncError.refused(
      `\`header\` has ${pluralize(header.length, 'title')}, but ${list ? `rows have ${pluralize(list.length, 'column')} (${formatList(list.map(({ name }) => name))})` : "the source's fields have no order"}.`,
      'List one field in `columns` for each title.',
    );
  if (list || options.format === 'jsonl') return { list, areSampled: false };
  return { list: findColumns(await request.sample()), areSampled: true };
}

export function needsOf({ columns = [] }: FormatOptions): Need[] {
  return columns.map((field) => ({ field }));
}
