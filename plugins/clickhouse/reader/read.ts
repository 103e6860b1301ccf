// The queries that read rows: a range, the rows with given keys, a sample, and a repeated key.
import { isDeepStrictEqual } from 'node:util';
import { Batch, type ReadRequest, type Selection, type Window } from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';
import { inGroups } from '../../common/groups.js';
import { BatchBuilder } from '../../common/read/batch-builder.js';
import { DuplicateKeyCheck, picker } from '../../common/read/keys.js';
import { estimateRows, type Position, type Range, rangeConditions, toPoint } from './range.js';
import { fromWhere, orderBy, type Relation, selectedTerms } from './relation.js';
import { type Row, select, selectAll } from './select.js';
import { compare, sqlList, type Term } from './term.js';

/** A batch may grow to this many times its size in order to end where the value of the order changes. */
const MOST_FILL = 2;
const SAMPLE_ROWS = 1000;
/** The most for one lookup. Both are well within the server's limits on a query's text and its syntax tree. */
const MAX_VALUES = 1000;
const MAX_CHARACTERS = 100_000;

function toDocument(fields: readonly Term[], row: Row): Uint8Array {
  return Batch.encode(new Map(fields.map(({ field }, index) => [field.name, row[index]])));
}

/** A batch ends between two values of the order wherever it can, so that a resumed read repeats no row. */
export async function* read(
  relation: Relation,
  request: ReadRequest,
  batchSize: number,
): AsyncGenerator<Batch> {
  const { server, name, key, isKeyUnique, order, isOrderUnique } = relation;
  const fields = selectedTerms(relation, request);
  const terms = [...new Set([...fields, ...order])];
  const [orderOf, keyOf] = [picker(terms, order), picker(terms, key)];
  const { range, position: resumeAfter } = request;
  const conditions = rangeConditions(relation, range as Range, resumeAfter as Position | undefined);
  const builder = new BatchBuilder(batchSize, request.batchLimit);
  // The rows of one batch share a version, so the writer could not tell which of two with one key is the later.
  const keys = new DuplicateKeyCheck(name, 'Give `key` columns that are unique, or remove it.');

  let last: Row = [];
  const takeBatch = (repeats: boolean): Batch => {
    keys.clear();
    const position = { point: toPoint(orderOf(last)), repeats } satisfies Position;
    return builder.take(order.length > 0 ? { position, repeats } : {});
  };
  for await (const rows of select(server, terms, fromWhere(relation, ...conditions) + orderBy(relation))) {
    for (const row of rows) {
      if (builder.fill >= 1) {
        const isTied = !isOrderUnique && order.length > 0 && isDeepStrictEqual(orderOf(row), orderOf(last));
        if (!isTied || builder.fill >= MOST_FILL) yield takeBatch(isTied);
      }
      if (key.length > 0 && !isKeyUnique) keys.add(toPoint(keyOf(row)), () => formatJson(keyOf(row)));
      builder.add(toDocument(fields, row));
      last = row;
    }
  }
  if (builder.fill > 0) yield takeBatch(false);
  if (request.bound !== undefined) yield Batch.from([], { reached: request.bound });
}

async function fetchBatch({ server }: Relation, fields: Term[], rest: string): Promise<Batch> {
  return Batch.from((await selectAll(server, fields, rest)).map((row) => toDocument(fields, row)));
}

export async function* lookup(relation: Relation, keys: Batch, selection: Selection): AsyncGenerator<Batch> {
  const { key } = relation;
  const equals = (term: Term, value: unknown): string =>
    value === null ? `isNull(${term.sql})` : compare(term, '=', value);
  const matches = Array.from(
    keys.rows(),
    (row) => `(${key.map((term) => equals(term, row[term.field.name])).join(' AND ')})`,
  );
  const limits = { count: MAX_VALUES / key.length, bytes: MAX_CHARACTERS };
  for (const some of inGroups(new Set(matches), limits, (match) => match.length)) {
    const rest = fromWhere(relation, `(${some.join(' OR ')})`);
    yield await fetchBatch(relation, selectedTerms(relation, selection), rest);
  }
}

/** Picks rows at random. If that gives too few, as with a selective `where`, it takes the first rows. */
export async function sample(relation: Relation, cursor?: string): Promise<Batch> {
  const fields = selectedTerms(relation, { cursor });
  const step = Math.floor((await estimateRows(relation)) / SAMPLE_ROWS);
  const take = (...conditions: string[]): Promise<Batch> =>
    fetchBatch(relation, fields, `${fromWhere(relation, ...conditions)} LIMIT ${2 * SAMPLE_ROWS}`);
  const random = step > 1 ? await take(`rand64() % ${step} = 0`) : undefined;
  return random && random.length >= SAMPLE_ROWS / 10 ? random : take();
}

/** See `Reader.repeatedKey`. */
export async function findRepeatedKey(relation: Relation, window?: Window): Promise<string | undefined> {
  const { server, key, order, table, isKeyUnique } = relation;
  if (isKeyUnique) return undefined;
  const list = sqlList(key);
  let rows = fromWhere(relation, ...rangeConditions(relation, { window }));
  // The primary index makes it cheap to find a second row outside the window too.
  if (window && table && !table.local && key.includes(order[0]!))
    rows = fromWhere(relation, `(${list}) IN (SELECT ${list} ${rows})`);
  const [row] = await selectAll(server, key, `${rows} GROUP BY ${list} HAVING count() > 1 LIMIT 1`);
  return row && formatJson(row);
}
