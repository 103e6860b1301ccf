import { type Reader, type ReaderPlugin, type StreamInfo, SyncError } from '../../../src/plugin/index.js';
import { ClickHouseServer } from '../client/server.js';
import { displayName } from '../sql/quote.js';
import { hidingOf } from '../../common/read/table-options.js';
import { instanceOf } from '../sql/catalog.js';
import { lookup, sample } from './lookup.js';
import { type Options, optionsSchema } from './options.js';
import { conditionsOf, orderBy, type Range, rowsOf } from './range.js';
import { read } from './read.js';
import { openRelation, type Relation } from './relation.js';
import { repeatedKey } from './repeated-key.js';
import { split } from './split.js';
import { survey } from './survey.js';
import { streamNames } from './tables.js';

async function describe(server: ClickHouseServer, options: Options, relation: Relation): Promise<StreamInfo> {
  const { name, table, schema, key, order } = relation;
  // A mistake in `where` is found now, before anything is changed.
  if (options.where) await server.send(`DESCRIBE (SELECT 1 ${rowsOf(relation)})`);
  return {
    name,
    source: {
      address: server.address,
      name: table ? displayName(table) : `the query ${name} in ${server.database}`,
      instance: table ? instanceOf(table) : null,
    },
    filter: [options.query, options.where].filter(Boolean).join(' WHERE ') || null,
    projection: options.columns && JSON.stringify(options.columns),
    hides: hidingOf(options.columns),
    key: key.map(({ field }) => field.name),
    schema: schema.map(({ field }) => field),
    resumeHazard:
      order.length > 0
        ? undefined
        : 'it has no sorting key or `splitBy` that starts with a value that is never null and no float',
    findings: schema
      .filter(({ asTextOf }) => asTextOf)
      .map(({ field, asTextOf }) => ({
        level: 'warning',
        rule: 'column-as-text',
        message: `The column ${field.name} of ${name} is ${asTextOf!}, and is read as the text that ClickHouse gives it.`,
        fix: 'To choose another form, give an expression for it in `columns`.',
      })),
  };
}

/** While a stream is described, what the server cannot make sense of is the job's own SQL. */
function asRefusal(thrown: unknown): never {
  const error = SyncError.from(thrown);
  throw error.kind === 'permanent'
    ? SyncError.refused(error.message, 'Check `query`, `columns` and `where`.')
    : error;
}

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Reads ClickHouse tables and queries, whole or by a cursor column.',
  options: optionsSchema,
  manyStreams: ({ tables }) => tables !== undefined,
  create(options, context): Reader {
    const { batchSize } = options;
    const server = new ClickHouseServer(options, context, 'reader');
    const open = (stream: string): Promise<Relation> => openRelation(server, options, stream);
    return {
      streams: () => streamNames(server, options),
      describe: (stream) =>
        open(stream)
          .then((relation) => describe(server, options, relation))
          .catch(asRefusal),
      survey: async (stream, request) => survey(server, await open(stream), request),
      split: async (stream, request) => split(server, await open(stream), request, batchSize),
      sample: async (stream, cursor) => sample(server, await open(stream), cursor),
      repeatedKey: async (stream, window) => repeatedKey(server, await open(stream), window),
      async *read(stream, request) {
        yield* read(server, await open(stream), request, batchSize);
      },
      async *lookup(stream, keys, selection) {
        yield* lookup(server, await open(stream), keys, selection);
      },
      async explain(stream, { range }) {
        const relation = await open(stream);
        const list = relation.schema.map(({ sql }) => sql).join(', ');
        const rows = rowsOf(relation, ...conditionsOf(relation, range as Range));
        return {
          query: `SELECT ${list} ${rows}${orderBy(relation)}`,
          index: relation.table?.sortingKey || null,
        };
      },
      close: () => server.close(),
    };
  },
};
