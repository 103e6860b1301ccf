import { Batch, type Selection } from '../../../src/plugin/index.js';
import type { ClickHouseServer } from '../client/server.js';
import { rowsOf } from './range.js';
import { documentOf, fieldsOf } from './read.js';
import type { Relation } from './relation.js';
import { selectAll } from './select.js';
import { estimate } from './split.js';
import { type Term, valueSql } from './term.js';

const SAMPLE_ROWS = 1000;
/** Well within the server's limits on a query's text and its parts. */
const LOOKUP = { values: 1000, characters: 100_000 };

async function batchOf(server: ClickHouseServer, fields: Term[], rest: string): Promise<Batch> {
  return Batch.from((await selectAll(server, fields, rest)).map((values) => documentOf(fields, values)));
}

export async function* lookup(
  server: ClickHouseServer,
  relation: Relation,
  keys: Batch,
  selection: Selection,
): AsyncGenerator<Batch> {
  const { key } = relation;
  const equals = (term: Term, value: unknown): string =>
    value === null ? `isNull(${term.sql})` : `${term.sql} = ${valueSql(value, term)}`;
  const matches = Array.from(
    keys.rows(),
    (row) => `(${key.map((term) => equals(term, row[term.field.name])).join(' AND ')})`,
  );
  const left = [...new Set(matches)];
  while (left.length > 0) {
    const some: string[] = [];
    for (
      let length = 0;
      left.length > 0 && length < LOOKUP.characters && some.length * key.length < LOOKUP.values;
    ) {
      length += left.at(-1)!.length;
      some.push(left.pop()!);
    }
    yield await batchOf(server, fieldsOf(relation, selection), rowsOf(relation, `(${some.join(' OR ')})`));
  }
}

/** Rows at random, or the first ones if that gives too few, as under a selective `where`. */
export async function sample(server: ClickHouseServer, relation: Relation, cursor?: string): Promise<Batch> {
  const fields = fieldsOf(relation, { cursor });
  const step = Math.floor((await estimate(server, relation)) / SAMPLE_ROWS);
  const take = (...conditions: string[]): Promise<Batch> =>
    batchOf(server, fields, `${rowsOf(relation, ...conditions)} LIMIT ${2 * SAMPLE_ROWS}`);
  const random = step > 1 ? await take(`rand64() % ${step} = 0`) : undefined;
  return random && random.length >= SAMPLE_ROWS / 10 ? random : take();
}
