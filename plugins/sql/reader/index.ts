import { type Reader, type Selection, type StreamInfo, SyncError } from '../../../src/plugin/index.js';
import { matchNames } from '../../common/read/streams.js';
import { hidingOf } from '../../common/read/table-options.js';
import type { ReaderOptions } from '../options.js';
import type { SqlClient } from '../client/client.js';
import { columnsOf, type Range } from './range.js';
import { lookup, queryFor, read, sample } from './read.js';
import { repeatedKey } from './repeated-key.js';
import { Source } from './source.js';
import { split } from './split.js';
import { survey } from './survey.js';

async function streamsOf(
  server: SqlClient,
  { table, tables, name = 'query' }: ReaderOptions,
): Promise<string[]> {
  // Even when no name is needed, so that a wrong login shows at once.
  const names = await server.dialect.tables(server.ask);
  return tables ? matchNames(tables, names, `table of ${server.database}`) : [table ?? name];
}

function describe(source: Source, name: string): StreamInfo {
  const { server, relation, options, key } = source;
  const unordered = source.named(options.splitBy ?? []).find(({ type }) => type.isUnordered);
  if (unordered)
    throw SyncError.refused(
      `${relation.name} cannot be split by ${unordered.name}, whose type has no dependable order.`,
      'Give `splitBy` a number, a time or short text.',
    );
  const { columns, timezone, zeroDates, query, where } = options;
  const isPlain = !columns && !timezone && zeroDates !== 'null';
  const lacks =
    key.length === 0 ? 'it has no key; name its unique columns in `key`' : 'its key has no dependable order';
  return {
    name,
    source: { address: server.address, name: relation.name, instance: relation.instance },
    filter: [query, where].filter(Boolean).join(' WHERE ') || null,
    projection: isPlain ? undefined : JSON.stringify([columns, timezone, zeroDates]),
    hides: hidingOf(columns),
    buildStamp: relation.instance === null ? relation.stamp : undefined,
    key,
    schema: source.schema,
    resumeHazard: source.order.length === 0 ? lacks : undefined,
    findings: [],
  };
}

export function sqlReader(server: SqlClient, options: ReaderOptions): Reader {
  const open = (stream: string, { cursor, needs = [] }: Selection = {}): Promise<Source> =>
    Source.open(server, options, stream, cursor === undefined ? needs : [cursor, ...needs]);
  return {
    streams: () => streamsOf(server, options),
    describe: async (stream) => describe(await open(stream), stream),
    survey: async (stream, request) => survey(await open(stream, { cursor: request.field }), request),
    split: async (stream, request) => split(await open(stream, { cursor: request.window?.field }), request),
    async *read(stream, request) {
      const needs = [...(request.needs ?? []), ...columnsOf(request.range as unknown as Range)];
      yield* read(await open(stream, { ...request, needs }), request);
    },
    async *lookup(stream, keys, selection) {
      yield* lookup(await open(stream, selection), keys, selection);
    },
    sample: async (stream, cursor) => sample(await open(stream, { cursor }), cursor),
    repeatedKey: async (stream, window) => repeatedKey(await open(stream, { cursor: window?.field }), window),
    async explain(stream, slice) {
      const range = slice.range as unknown as Range;
      const source = await open(stream, { needs: columnsOf(range) });
      const query = queryFor(source, range, source.selected({}));
      const { prefix, index } = server.dialect.explain;
      return { query, index: index.exec((await server.ask(`${prefix} ${query}`)).join())?.[1] ?? null };
    },
    close() {
      server.close();
      return Promise.resolve();
    },
  };
}
