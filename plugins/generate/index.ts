// The `generate` reader. Each row depends only on its number, so tasks can be split and resumed anywhere.
import { setImmediate } from 'node:timers/promises';
import {
  Batch,
  jsonHash,
  type Reader,
  type ReaderPlugin,
  type ReadRequest,
  type Slice,
  type SplitRequest,
  type StreamInfo,
} from '../../src/plugin/index.js';
import { LOCAL_ADDRESS } from '../common/connection/local-address.js';
import { type ColumnGenerator, buildGenerator } from './columns.js';
import { type Options, optionsSchema } from './options.js';

/** The numbers of a task's first row and of the row after its last. A position is the number of the next row. */
type Range = [number, number];

const MAX_RECORDS = 10_000;
const MAX_BYTES = 4 * 1024 * 1024;
const SAMPLE_ROWS = 1000;

class GenerateReader implements Reader {
  constructor(private readonly options: Options) {}

  streams(): Promise<string[]> {
    return Promise.resolve([this.options.name]);
  }

  describe(name: string): Promise<StreamInfo> {
    const { key } = this.options;
    const source = { address: LOCAL_ADDRESS, name, instance: jsonHash(this.options) };
    return Promise.resolve().then(() => {
      const schema = this.makers().map(({ field }) => field);
      return { name, source, instanceFollowsContent: true, filter: null, key, schema, findings: [] };
    });
  }

  split(_stream: string, { channels }: SplitRequest): Promise<Slice[]> {
    const { count } = this.options;
    const tasks = Math.max(1, Math.min(channels, Math.ceil(count / MAX_RECORDS)));
    const edge = (task: number): number => Math.min(count, task * Math.ceil(count / tasks));
    return Promise.resolve(
      Array.from({ length: tasks }, (_, task) => ({
        range: [edge(task), edge(task + 1)],
        estimate: edge(task + 1) - edge(task),
      })),
    );
  }

  async *read(_stream: string, { range, position, batchLimit }: ReadRequest): AsyncGenerator<Batch> {
    const [first, end] = range as Range;
    const makers = this.makers();
    for (let row = (position as number | undefined) ?? first; row < end;) {
      const batch = generateBatch(makers, [row, end], batchLimit);
      row += batch.length;
      yield batch;
      // Generating rows does no I/O, so yield to the event loop for timers and signals.
      await setImmediate();
    }
  }

  sample(): Promise<Batch> {
    return Promise.resolve(generateBatch(this.makers(), [0, this.options.count], { records: SAMPLE_ROWS }));
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  private makers(): ColumnGenerator[] {
    return this.options.columns.map((column) => buildGenerator(column, this.options));
  }
}

function generateBatch(
  makers: ColumnGenerator[],
  [first, end]: Range,
  { records = MAX_RECORDS, bytes = MAX_BYTES }: ReadRequest['batchLimit'] = {},
): Batch {
  const documents: Uint8Array[] = [];
  const last = Math.min(end, first + Math.max(1, Math.min(records, MAX_RECORDS)));
  for (let row = first, size = 0; row < last && size < Math.max(1, Math.min(bytes, MAX_BYTES)); row++) {
    const document = Batch.encode(
      Object.fromEntries(makers.map(({ field, valueAt }) => [field.name, valueAt(row)])),
    );
    documents.push(document);
    size += document.length;
  }
  return Batch.from(documents, { position: first + documents.length });
}

export const reader: ReaderPlugin<Options> = {
  kind: 'reader',
  description: 'Makes up rows of constants, random values and sequences, to try a job with.',
  options: optionsSchema,
  create: (options) => new GenerateReader(options),
};
