import {
  Batch,
  formatList,
  type ReadRequest,
  type Selection,
  SyncError,
  truncate,
} from '../../../src/plugin/index.js';
import { ConversionError } from '../../common/convert/loss.js';
import { convert } from '../writer/encode/convert.js';
import { inGroups, keyFilter } from '../key-filter.js';
import { fieldTypeOf, type Row } from '../types.js';
import { batchesOf } from './batches.js';
import { Cursor } from './cursor.js';
import { type Place, placeOf } from './keyset.js';
import { conditionsOf, type Range } from './range.js';
import { type Column, sortable, type Source } from './source.js';

const SAMPLE_ROWS = 1000;

export function queryFor(source: Source, range: Range, columns: Column[], position?: Place): string {
  const order = source.named(range.order);
  return source.select({
    columns: [...new Set([...columns, ...order])],
    conditions: conditionsOf(source, range, position),
    order: order.map(sortable),
  });
}

const placeIn = (all: Column[], columns: Column[]): ((row: Row) => Place) => {
  const indexes = columns.map((column) => all.indexOf(column));
  return (row) =>
    placeOf(
      indexes.map((at) => row[at] ?? null),
      columns,
    );
};

/** Two rows with one key would become one. Rows mostly come in its order, so the recent keys are enough. */
function keyCheck(source: Source, columns: Column[]): ((row: Row) => void) | undefined {
  if (source.key.length === 0 || source.isKeyUnique) return undefined;
  const keyOf = placeIn(columns, source.named(source.key));
  let [older, recent] = [new Set<string>(), new Set<string>()];
  return (row) => {
    const key = JSON.stringify(keyOf(row));
    if (recent.has(key) || older.has(key))
      throw new SyncError('permanent', `Two rows of ${source.relation.name} have the same key.`, {
        rowKey: truncate(key),
        fix: `Give \`key\` columns that are unique. It is now ${formatList(source.key)}.`,
      });
    if (recent.add(key).size >= source.options.batchSize) [older, recent] = [recent, new Set()];
  };
}

/** Another server of the list may lag, and the watermark would then pass rows that it did not have yet. */
async function checkCaughtUp(source: Source, range: Range, { cursor, bound }: ReadRequest): Promise<void> {
  if (range.server === source.server.current || cursor === undefined || bound === undefined) return;
  const conditions = [new Cursor(source, cursor).compare('>=', bound)];
  if ((await source.count({ conditions, isUnfiltered: true }, 1)) > 0) return;
  throw new SyncError(
    'transient',
    `${source.server.current} lacks rows that ${range.server} had when the run was planned.`,
    {
      fix: 'Run again when either has recovered.',
    },
  );
}

export async function* read(source: Source, request: ReadRequest): AsyncGenerator<Batch> {
  const range = request.range as unknown as Range;
  await checkCaughtUp(source, range, request);
  const columns = source.selected(request);
  const order = source.named(range.order);
  const positionOf = placeIn([...new Set([...columns, ...order])], order);
  yield* batchesOf(source, queryFor(source, range, columns, request.position as Place | undefined), {
    columns,
    limit: request.batchLimit,
    check: keyCheck(source, columns),
    marks: (row) => (order.length === 0 ? {} : { position: positionOf(row), repeats: range.hasTies }),
  });
  if (request.bound !== undefined) yield Batch.from([], { reached: request.bound });
}

export async function* lookup(source: Source, keys: Batch, selection: Selection): AsyncGenerator<Batch> {
  const { dialect, clock } = source;
  const key = source.named(source.key);
  if (key.length === 0)
    throw new SyncError(
      'permanent',
      `${source.relation.name} has no key that its rows can be looked up by.`,
      {
        fix: 'Name its unique columns in `key`.',
      },
    );
  const literals = [...keys.rows()].flatMap((row) => {
    try {
      const literalOf = ({ name, type }: Column): string => {
        const rules = { dialect, clock, from: fieldTypeOf(type).type, count: () => undefined };
        return dialect.literal(convert(row[name], type, rules), type);
      };
      return [key.map(literalOf)];
    } catch (error) {
      // No row can have a key that its column cannot hold.
      if (error instanceof ConversionError) return [];
      throw error;
    }
  });
  const columns = source.selected(selection);
  for (const group of inGroups(literals)) {
    const conditions = [
      keyFilter(
        key.map(({ sql }) => sql),
        group,
      ),
    ];
    yield* batchesOf(source, source.select({ columns, conditions }), {
      columns,
      check: keyCheck(source, columns),
    });
  }
}

/** The newest rows, where an index tells them. The schema says the rest. */
export async function sample(source: Source, cursor: string | undefined): Promise<Batch> {
  const columns = source.selected({ cursor });
  const newest = source.named(
    [cursor, source.key[0]].filter((name) => source.isIndexed(name)).slice(0, 1) as string[],
  );
  const sql = source.select({
    columns,
    order: newest.map((each) => `${each.sql} DESC`),
    rest: `LIMIT ${SAMPLE_ROWS}`,
  });
  for await (const batch of batchesOf(source, sql, { columns })) return batch;
  return Batch.from([]);
}
