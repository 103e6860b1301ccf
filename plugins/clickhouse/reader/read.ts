import { isDeepStrictEqual } from 'node:util';
import {
  Batch,
  type Json,
  type ReadRequest,
  type Selection,
  SyncError,
  truncate,
} from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';
import type { ClickHouseServer } from '../client/server.js';
import { conditionsOf, orderBy, pointOf, type Position, type Range, rowsOf } from './range.js';
import type { Relation } from './relation.js';
import { type Row, select } from './select.js';
import type { Term } from './term.js';

const BATCH_BYTES = 8 * 2 ** 20;
/** How many times its size a batch may grow, to end where the order's value changes. */
const STRETCH = 2;

/** The terms that become a document's fields. */
export function fieldsOf(relation: Relation, { fields, cursor, needs = [] }: Selection): Term[] {
  const { schema, key } = relation;
  // Rows without a key are told apart by all that they hold.
  const wanted =
    fields && key.length > 0 ? schema.filter(({ field }) => fields.includes(field.name)) : schema;
  const needed = needs.map((name) => relation.term(name, 'deletes.field'));
  const cursors = cursor === undefined ? [] : [relation.term(cursor, 'incremental.cursor')];
  return [...new Set([...wanted, ...key, ...cursors, ...needed])];
}

export function documentOf(fields: readonly Term[], values: readonly unknown[]): Uint8Array {
  return Batch.encode(new Map(fields.map(({ field }, index) => [field.name, values[index]])));
}

function picker(terms: readonly Term[], chosen: readonly Term[]): (values: Row) => Row {
  const places = chosen.map((term) => terms.indexOf(term));
  return (values) => places.map((place) => values[place]);
}

/** Two rows with one key would become one, and in one batch neither would be the later. */
function requireNew(keys: Set<string>, key: Row, { name }: Relation): void {
  const { size } = keys;
  if (keys.add(pointOf(key)).size > size) return;
  throw new SyncError('permanent', `Two rows of ${name} have the same key.`, {
    rowKey: truncate(formatJson(key)),
    fix: 'Give `key` columns that are unique, or remove it.',
  });
}

/** A batch ends between two values of the order wherever it can, so that a resume repeats no row. */
export async function* read(
  server: ClickHouseServer,
  relation: Relation,
  request: ReadRequest,
  batchSize: number,
): AsyncGenerator<Batch> {
  const { order, isTotal } = relation;
  const { records = Infinity, bytes = Infinity } = request.batchLimit ?? {};
  const most = { rows: Math.min(batchSize, records), bytes: Math.min(BATCH_BYTES, bytes) };
  const fields = fieldsOf(relation, request);
  const terms = [...new Set([...fields, ...order])];
  const orderOf = picker(terms, order);
  const keyOf = relation.key.length > 0 && !relation.isKeyUnique ? picker(terms, relation.key) : undefined;
  const keys = new Set<string>();
  const conditions = conditionsOf(relation, request.range as Range, request.position as Position | undefined);

  let [documents, size, last] = [[] as Uint8Array[], 0, [] as unknown[]];
  const flush = (repeats: boolean): Batch => {
    const position: Position = { point: pointOf(orderOf(last)), repeats };
    const batch = Batch.from(
      documents,
      order.length > 0 ? { position: position as unknown as Json, repeats } : {},
    );
    [documents, size] = [[], 0];
    keys.clear();
    return batch;
  };
  for await (const rows of select(server, terms, rowsOf(relation, ...conditions) + orderBy(relation))) {
    for (const values of rows) {
      const fill = Math.max(documents.length / most.rows, size / most.bytes);
      if (fill >= 1) {
        const isTied = !isTotal && order.length > 0 && isDeepStrictEqual(orderOf(values), orderOf(last));
        if (!isTied || fill >= STRETCH) yield flush(isTied);
      }
      if (keyOf) requireNew(keys, keyOf(values), relation);
      const document = documentOf(fields, (last = values));
      documents.push(document);
      size += document.length;
    }
  }
  if (documents.length > 0) yield flush(false);
  if (request.bound !== undefined) yield Batch.from([], { reached: request.bound });
}
