// The `generate` reader. Each row depends only on its number, so tasks can be split and resumed anywhere.
import { setImmediate } from 'node:timers/promises';
import { Batch, jsonHash, type Reader, type ReaderPlugin, type ReadRequest } from '../../src/plugin/index.js';
import { LOCAL_ADDRESS } from '../common/connection/local-address.js';
import { BatchBuilder } from '../common/read/batch-builder.js';
import { type ColumnGenerator, buildGenerator } from './columns.js';
import { type Options, optionsSchema } from './options.js';

/** The numbers of a task's first row and of the row after its last. A position is the number of the next row. */
type Range = [number, number];

const MAX_RECORDS = 10_000;
const MAX_BYTES = 4 * 1024 * 1024;
const SAMPLE_ROWS = 1000;

function generateBatch(
  columns: ColumnGenerator[],
  [row, end]: Range,
  { records, bytes = MAX_BYTES }: ReadRequest['batchLimit'] = {},
): Batch {
  const builder = new BatchBuilder(MAX_RECORDS, { records, bytes: Math.min(bytes, MAX_BYTES) });
  for (; row < end && builder.fill < 1; row++) {
    const fields = columns.map(({ field, valueAt }) => [field.name, valueAt(row)] as const);
    builder.add(Batch.encode(Object.fromEntries(fields)));
  }
  return builder.take({ position: row });
}

function createReader(options: Options): Reader {
  const { count, key } = options;
  const buildColumns = (): ColumnGenerator[] =>
    options.columns.map((column) => buildGenerator(column, options));
  return {
    streams: () => Promise.resolve([options.name]),

    describe(name) {
      const source = { address: LOCAL_ADDRESS, name, instance: jsonHash(options) };
      return Promise.resolve().then(() => {
        const schema = buildColumns().map(({ field }) => field);
        return { name, source, instanceFollowsContent: true, filter: null, key, schema, findings: [] };
      });
    },

    split(_stream, { channels }) {
      const tasks = Math.max(1, Math.min(channels, Math.ceil(count / MAX_RECORDS)));
      const edge = (task: number): number => Math.min(count, task * Math.ceil(count / tasks));
      const ranges = Array.from({ length: tasks }, (_, task): Range => [edge(task), edge(task + 1)]);
      return Promise.resolve(ranges.map((range) => ({ range, estimate: range[1] - range[0] })));
    },

    async *read(_stream, { range, position, batchLimit }) {
      const [first, end] = range as Range;
      const columns = buildColumns();
      for (let row = (position as number | undefined) ?? first; row < end;) {
        const batch = generateBatch(columns, [row, end], batchLimit);
        row += batch.length;
        yield batch;
        // Generating rows does no I/O, so yield to the event loop for timers and signals.
        await setImmediate();
      }
    },

    sample: () => Promise.resolve(generateBatch(buildColumns(), [0, count], { records: SAMPLE_ROWS })),
    close: () => Promise.resolve(),
  };
}

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Makes up rows of constants, random values and sequences, to try a job with.',
  options: optionsSchema,
  create: createReader,
};
