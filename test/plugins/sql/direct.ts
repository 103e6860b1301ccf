// Calls the plugins as the engine would, without starting the CLI.
import type { Document } from 'bson';
import { onTestFinished } from 'vitest';
import { reader as mysqlReader } from '../../../plugins/sql/mysql/reader.js';
import { writer as mysqlWriter } from '../../../plugins/sql/mysql/writer.js';
import { reader as postgresReader } from '../../../plugins/sql/postgres/reader.js';
import { writer as postgresWriter } from '../../../plugins/sql/postgres/writer.js';
import { Batch } from '../../../src/plugin/index.js';
import type * as api from '../../../src/plugin/index.js';
import type { SqlDatabase } from '../../support/sql.js';

export const PLUGINS = {
  mysql: { reader: mysqlReader, writer: mysqlWriter },
  postgres: { reader: postgresReader, writer: postgresWriter },
};
type Place = Pick<SqlDatabase, 'kind' | 'url'>;

export function readerOf({ kind, url }: Place, options: object, timeout = 60_000) {
  const plugin = PLUGINS[kind].reader;
  const reader = plugin.create(plugin.options.parse({ url, ...options }), {
    job: 'job',
    directory: '.',
    timeout,
  });
  onTestFinished(() => reader.close());
  return reader;
}

export async function collect(batches: AsyncIterable<Batch>) {
  const all = [];
  for await (const batch of batches) all.push(batch);
  return all;
}

export const rowsOf = (batches: Batch[]) => batches.flatMap((batch) => [...batch.rows()]);

export function readSlice(reader: api.Reader, stream: string, request: api.ReadRequest) {
  return collect(reader.read(stream, request, {} as api.ReadContext));
}

export async function readAll(reader: api.Reader, stream: string, window?: api.Window) {
  const [slice] = await reader.split(stream, { channels: 1, window });
  return readSlice(reader, stream, { range: slice!.range, cursor: window?.field });
}

interface Writing {
  stream?: Partial<api.StreamInfo>;
  request?: Partial<api.InspectRequest>;
  run?: Partial<api.RunVariables>;
  sample?: Document[];
  job?: string;
}

/** Inspects the table `target` for a stream whose key is `id`. */
export async function destinationOf({ kind, url }: Place, options: object = {}, writing: Writing = {}) {
  const plugin = PLUGINS[kind].writer;
  const context = { job: writing.job ?? 'job', directory: '.', timeout: 60_000 };
  const writer = plugin.create(plugin.options.parse({ url, table: 'target', ...options }), context);
  onTestFinished(() => writer.close());
  const source = { address: 'source', name: 'orders', instance: null };
  const stream = { name: 'orders', source, filter: null, key: ['id'], findings: [], ...writing.stream };
  const destination = await writer.inspect({
    ...{ stream, reader: 'reader', label: stream.name, manyStreams: false, manyReaders: false },
    ...{ isIncremental: false, thorough: true, accept: [], dryRun: false, knows: () => false },
    preSql: writer.scripts!(stream.name).preSql,
    sample: async () => Batch.from(writing.sample ?? []),
    ...writing.request,
  });
  async function sink() {
    const { layout } = await destination.prepare();
    const run = { kind: 'full', isReplay: false, dryRun: false, ...writing.run };
    return writer.open(layout, { run, rejectBudget: null } as api.SinkContext);
  }
  return {
    ...destination,
    rules: destination.findings.map(({ rule }) => rule),
    write: async (rows: Document[] | Batch) =>
      (await sink()).write(rows instanceof Batch ? rows : Batch.from(rows)),
    delete: async (rows: Document[]) => (await sink()).delete!(Batch.from(rows)),
  };
}
