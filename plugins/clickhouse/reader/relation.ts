// What a stream is read from, as the server describes it.
import { closestMatch, formatList, SyncError } from '../../../src/plugin/index.js';
import { splitList } from '../sql/expression.js';
import { DELETED, VERSION } from '../writer/column-names.js';
import type { ClickHouseServer } from '../client/server.js';
import { identifier, qualified } from '../sql/quote.js';
import { columnNamed, deduplicates, readTable, storageOf, type Table } from '../sql/catalog.js';
import type { Options } from './options.js';
import { missingTable } from './tables.js';
import { isOrdered, type Term, termOf } from './term.js';

export interface Relation {
  name: string;
  /** Absent for a query. */
  table: Table | undefined;
  /** All rows as they are stored, which is cheaper to ask about. */
  stored: string;
  /** The stream's rows are those of `from` that meet the `conditions`. */
  from: string;
  conditions: string[];
  schema: Term[];
  key: Term[];
  /** What rows are read in the order of. Empty if they have none to split and resume by. */
  order: Term[];
  /** Whether no two rows are equal in `order`. */
  isTotal: boolean;
  /** Whether the engine itself keeps the key unique. */
  isKeyUnique: boolean;
  /** A field of the schema, or any other column. `option` is what names it, for an error. */
  term(name: string, option: string): Term;
}

/** The engines that merge rows, and those of them that FINAL leaves with one for each sorting key. */
const MERGING = /(Replacing|Summing|Aggregating|Coalescing|Collapsing)MergeTree$/;
const UNIQUE = /(Replacing|Summing|Aggregating|Coalescing)MergeTree$/;

interface Described {
  name: string;
  type: string;
}

async function expressionTerms(
  server: ClickHouseServer,
  from: string,
  items: { name: string; sql: string }[],
): Promise<Term[]> {
  if (items.length === 0) return [];
  const list = items.map(({ sql }, index) => `(${sql}) AS _tidemark_${index}`).join(', ');
  const described = await server.rows<Described>(`DESCRIBE (SELECT ${list} FROM ${from})`);
  return items.map(({ name, sql }, index) => termOf(name, `(${sql})`, described[index]!.type));
}

/** The items of the sorting key, columns or not. */
async function sortingTerms(server: ClickHouseServer, table: Table, columns: Term[]): Promise<Term[]> {
  const { sortingKey } = storageOf(table);
  const items = (sortingKey ? splitList(sortingKey) : []).map((item) => item.replace(/ (ASC|DESC)$/, ''));
  const columnFor = (item: string): Term | undefined =>
    columns.find(({ field: { name } }) => item === name || item === identifier(name));
  const expressions = items.filter((item) => !columnFor(item)).map((sql) => ({ name: sql, sql }));
  const computed = await expressionTerms(server, qualified(table), expressions);
  return items.map((item) => columnFor(item) ?? computed.shift()!);
}

function leading(terms: Term[]): Term[] {
  const end = terms.findIndex((term) => !isOrdered(term));
  return end < 0 ? terms : terms.slice(0, end);
}

/** The columns of SELECT *, without those by which a table's current rows are told. */
function defaultColumns(table: Table, isFinal: boolean): string[] {
  const own = isFinal && deduplicates(table) ? [VERSION, DELETED] : [];
  return table.columns
    .filter(({ name, defaultKind }) => ['', 'DEFAULT'].includes(defaultKind) && !own.includes(name))
    .map(({ name }) => name);
}

export async function openRelation(
  server: ClickHouseServer,
  options: Options,
  name: string,
): Promise<Relation> {
  const { query, where, splitBy } = options;
  const table = query ? undefined : await readTable(server, { database: server.database, name });
  if (!table && !query) throw await missingTable(server, name);
  const stored = table ? qualified(table) : `(${query!})`;
  const described = table?.columns ?? (await server.rows<Described>(`DESCRIBE ${stored}`));
  const columns = described.map((column) => termOf(column.name, identifier(column.name), column.type));

  const expressions = options.columns?.filter((each) => typeof each !== 'string') ?? [];
  const terms = [...(await expressionTerms(server, stored, expressions)), ...columns];
  const term = (wanted: string, option: string): Term => {
    const found = terms.find(({ field }) => field.name === wanted);
    if (found) return found;
    const names = terms.map(({ field }) => field.name);
    const guess = closestMatch(wanted, names);
    const fix = guess ? `Did you mean ${guess}?` : `Its columns are: ${formatList(names)}.`;
    throw SyncError.refused(`\`${option}\` names ${wanted}, which is no column of ${name}.`, fix);
  };

  const engine = table && options.final ? storageOf(table).engine : '';
  const isFinal = MERGING.test(engine);
  const names =
    options.columns?.map((each) => (typeof each === 'string' ? each : each.name)) ??
    (table ? defaultColumns(table, isFinal) : columns.map(({ field }) => field.name));
  if (new Set(names).size < names.length)
    throw SyncError.refused(`Two columns of ${name} have the same name.`, 'Give each its own with AS.');

  const sorting = table ? await sortingTerms(server, table, columns) : [];
  // Each shard merges only its own rows.
  const isUnique = UNIQUE.test(engine) && !table?.local && sorting.length > 0;
  const isPlain = sorting.every((each) => columns.includes(each) && term(each.field.name, 'key') === each);
  const order = leading(splitBy?.map((each) => term(each, 'splitBy')) ?? sorting);
  const hasTombstones =
    isFinal && deduplicates(table!) && /^(UInt8|Bool)$/.test(columnNamed(table!, DELETED)?.type ?? '');
  const key = options.key?.map((each) => term(each, 'key')) ?? (isUnique && isPlain ? sorting : []);
  return {
    name,
    table,
    stored,
    from: isFinal ? `${stored} FINAL` : stored,
    conditions: [...(where ? [`(${where})`] : []), ...(hasTombstones ? [`NOT ${DELETED}`] : [])],
    schema: names.map((each) => term(each, 'columns')),
    key,
    isKeyUnique: isUnique && sorting.every((each) => key.includes(each)),
    order,
    isTotal: isUnique && sorting.every((each) => order.includes(each)),
    term,
  };
}
