// The queries that read rows: a range, the rows with given keys, a sample, and a repeated key.
import type { Document } from 'bson';
import {
  Batch,
  type BatchMarks,
  formatList,
  type ReadRequest,
  type Selection,
  SyncError,
  type Unreadable,
  type Window,
} from '../../../src/plugin/index.js';
import { ConversionError } from '../../common/convert/loss.js';
import { BatchBuilder } from '../../common/read/batch-builder.js';
import { DuplicateKeyCheck, picker } from '../../common/read/keys.js';
import { inGroups } from '../../common/groups.js';
import { decoder } from '../decode.js';
import { KEY_GROUP, keyFilter } from '../key-filter.js';
import { type Row, toFieldType, typeText } from '../types.js';
import { convert } from '../convert/convert.js';
import { describeFailure, tryConversion } from '../convert/policy.js';
import { Cursor } from './cursor.js';
import { type Point, type Range, rangeConditions, toPoint } from './range.js';
import { type SourceColumn, sortable, type Source } from './source.js';

const SAMPLE_ROWS = 1000;

/** Returns a function that makes a document from the first cells of a row. */
function rowEncoder(source: Source, columns: readonly SourceColumn[]): (row: Row) => Uint8Array | Unreadable {
  const decoders = columns.map(({ type }) => decoder(type, source));
  // Unlike an object, a Map keeps the order of names that are numbers.
  const document = new Map<string, unknown>();
  return (row) => {
    let at = 0;
    try {
      for (; at < columns.length; at++) document.set(columns[at]!.name, decoders[at]!(row[at] ?? null));
      return Batch.encode(document);
    } catch (error) {
      if (!(error instanceof ConversionError)) throw error;
      const texts = toPoint(row.slice(0, columns.length), columns);
      return {
        document: Object.fromEntries(columns.map(({ name }, index) => [name, texts[index]])),
        field: columns[at]!.name,
        reason: describeFailure(texts[at], error),
        diagnosis: { kind: 'misfit', valueType: 'string', wantedType: typeText(columns[at]!.type) },
      };
    }
  };
}

interface Batching {
  limit?: ReadRequest['batchLimit'];
  /** Whether to fail on two rows with the same key. */
  checksKeys: boolean;
  marks?: (last: Row) => BatchMarks;
}

/** Runs a query that starts with `columns`, and yields its rows in batches. */
async function* queryBatches(
  source: Source,
  sql: string,
  columns: readonly SourceColumn[],
  { limit, checksKeys, marks }: Batching,
): AsyncGenerator<Batch> {
  const { server, relation, key, options } = source;
  const encode = rowEncoder(source, columns);
  const builder = new BatchBuilder(options.batchSize, limit);
  const keyColumns = source.columnsNamed(key);
  const keyOf = checksKeys && key.length > 0 && !source.isKeyUnique && picker(columns, keyColumns);
  // Rows mostly come in the order of their key, so it is enough to remember the recent keys.
  const fix = `Give \`key\` columns that are unique. It is now ${formatList(key)}.`;
  const keys = new DuplicateKeyCheck(relation.name, fix, options.batchSize);

  let last: Row = [];
  for await (const rows of server.stream(sql)) {
    for (const row of rows) {
      if (keyOf) keys.add(JSON.stringify(toPoint(keyOf(row), keyColumns)));
      builder.add(encode(row));
      last = row;
      if (builder.fill >= 1) yield builder.take(marks?.(last));
    }
  }
  if (builder.fill > 0) yield builder.take(marks?.(last));
}

export function rangeQuery(source: Source, range: Range, columns: SourceColumn[], position?: Point): string {
  const order = source.columnsNamed(range.order);
  const all = [...new Set([...columns, ...order])];
  const conditions = rangeConditions(source, range, position);
  return source.select({ columns: all, conditions, order: order.map(sortable) });
}

/** Another server in the list of URLs may lag. The watermark would then pass rows that it did not have yet. */
async function checkCaughtUp(source: Source, range: Range, { cursor, bound }: ReadRequest): Promise<void> {
  const { current } = source.server;
  if (range.server === current || cursor === undefined || bound === undefined) return;
  const conditions = [new Cursor(source, cursor).compare('>=', bound)];
  if ((await source.count({ conditions, isUnfiltered: true }, 1)) > 0) return;
  const message = `${current} lacks rows that ${range.server} had when the run was planned.`;
  throw new SyncError('transient', message, { fix: 'Run again when either has recovered.' });
}

export async function* read(source: Source, request: ReadRequest): AsyncGenerator<Batch> {
  const range = request.range as unknown as Range;
  await checkCaughtUp(source, range, request);
  const columns = source.selected(request);
  const order = source.columnsNamed(range.order);
  const orderOf = picker([...new Set([...columns, ...order])], order);
  const sql = rangeQuery(source, range, columns, request.position as Point | undefined);
  yield* queryBatches(source, sql, columns, {
    limit: request.batchLimit,
    checksKeys: true,
    marks: (row) =>
      order.length === 0 ? {} : { position: toPoint(orderOf(row), order), repeats: range.hasTies },
  });
  if (request.bound !== undefined) yield Batch.from([], { reached: request.bound });
}

export async function* lookup(source: Source, keys: Batch, selection: Selection): AsyncGenerator<Batch> {
  const { dialect, clock, relation } = source;
  const key = source.columnsNamed(source.key);
  if (key.length === 0) {
    throw new SyncError('permanent', `${relation.name} has no key that its rows can be looked up by.`, {
      fix: 'Name its unique columns in `key`.',
    });
  }
  const toLiteral = (row: Document, { name, type }: SourceColumn): string => {
    const policy = { dialect, clock, from: toFieldType(type).type, count: () => undefined };
    return dialect.literal(convert(row[name], type, policy), type);
  };
  // No row can have a key that its column cannot hold.
  const literals = [...keys.rows()]
    .map((row) => tryConversion(() => key.map((each) => toLiteral(row, each))))
    .filter((each) => each !== undefined);
  const columns = source.selected(selection);
  const keySql = key.map(({ sql }) => sql);
  for (const group of inGroups(literals, KEY_GROUP)) {
    const sql = source.select({ columns, conditions: [keyFilter(keySql, group)] });
    yield* queryBatches(source, sql, columns, { checksKeys: true });
  }
}

/** Takes the newest rows, if an index can find them. It need not be random, because the schema gives the types. */
export async function sample(source: Source, cursor: string | undefined): Promise<Batch> {
  const columns = source.selected({ cursor });
  const indexed = [cursor, source.key[0]].find((name) => source.isIndexed(name));
  const order = source.columnsNamed(indexed === undefined ? [] : [indexed]).map(({ sql }) => `${sql} DESC`);
  const sql = source.select({ columns, order, rest: `LIMIT ${SAMPLE_ROWS}` });
  for await (const batch of queryBatches(source, sql, columns, { checksKeys: false })) return batch;
  return Batch.from([]);
}

/** See `Reader.repeatedKey`. */
export async function findRepeatedKey(source: Source, window?: Window): Promise<string | undefined> {
  if (source.isKeyUnique) return undefined;
  const { dialect, relation } = source;
  const columns = source.columnsNamed(source.key);
  let conditions = window ? new Cursor(source, window.field).within(window) : [];
  if (window && source.isIndexed(source.key[0])) {
    // With an index, it is cheap to find a second row outside the window too.
    const list = columns.map(({ sql }) => sql).join(', ');
    conditions = [`(${list}) IN (SELECT ${list} FROM ${relation.from} WHERE ${conditions.join(' AND ')})`];
  }
  const groups = [
    ...columns.map((_, index) => index + 1),
    // A collation may take `a` and `A` for equal, but they are two keys.
    ...columns.filter(({ type }) => type.kind === 'text').map(({ sql }) => dialect.bytewise(sql)),
  ];
  const rest = `GROUP BY ${groups.join(', ')} HAVING COUNT(*) > 1`;
  const row = await source.fetchRow({ columns, conditions, rest });
  return row && JSON.stringify(toPoint(row, columns));
}
