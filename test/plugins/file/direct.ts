// Calls the plugins as the engine would, without a process of its own.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatJson } from '../../../plugins/common/bson/value-text.js';
import { reader } from '../../../plugins/file/reader/index.js';
import { writer } from '../../../plugins/file/writer/index.js';
import { Batch, type Field, type InspectRequest, type RunVariables } from '../../../src/plugin/index.js';
import { testFolder } from '../../support/folder.js';

export type Files = Record<string, string | Buffer>;

export function folderWith(files: Files = {}) {
  const folder = testFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function fileReader(directory: string, options: object) {
  return reader.create(reader.options.parse(options), { job: 'job', directory, timeout: 1000 });
}

/** Each row as Extended JSON text, which shows its digits and its types. */
export const jsonRows = (batch: Batch) => [...batch.rows()].map(formatJson);

export async function readAll(source: ReturnType<typeof fileReader>, request: object = {}, channels = 2) {
  const [stream = ''] = await source.streams();
  const info = await source.describe(stream);
  const batches: Batch[] = [];
  for (const { range } of await source.split(stream, { channels })) {
    for await (const batch of source.read(stream, { range, ...request }, undefined as never))
      batches.push(batch);
  }
  const texts = batches.flatMap(jsonRows);
  const unreadable = batches.flatMap(({ marks }) => marks.unreadable ?? []);
  return { info, batches, texts, rows: texts.map((text) => JSON.parse(text)), unreadable };
}

/** Reads one file, whose name gives its format. */
export function readFile(name: string, content: string | Buffer, options: object = {}, request?: object) {
  return readAll(fileReader(folderWith({ [name]: content }), { path: name, ...options }), request);
}

/** What a failure tells the user. */
export const told = (work: Promise<unknown>) =>
  work.then(
    () => 'no error',
    (error) => `${error.message} ${error.fix}`,
  );

export interface Stream extends Partial<Omit<InspectRequest, 'stream' | 'sample'>> {
  name?: string;
  schema?: Field[];
  sample?: object[];
}

export function inspectRequest({
  name = 'orders',
  schema,
  sample = [],
  ...rest
}: Stream = {}): InspectRequest {
  return {
    stream: {
      name,
      schema,
      key: [],
      source: { address: '', name, instance: null },
      filter: null,
      findings: [],
    },
    reader: 'reader',
    label: name,
    manyStreams: false,
    manyReaders: false,
    isIncremental: false,
    thorough: false,
    accept: [],
    dryRun: false,
    knows: () => false,
    sample: async () => Batch.from(sample),
    ...rest,
  };
}

/** A job's folder and its state. What a task sets in its private area lasts only if `checkpoint` is called. */
export function writing(files?: Files) {
  const folder = folderWith(files);
  const shared = new Map();
  let saved = new Map();
  return {
    folder,
    shared,
    reset: () => saved.clear(),
    async open(options: object, run: Partial<RunVariables> = {}, stream: Stream = {}) {
      const instance = writer.create(writer.options.parse(options), {
        job: 'job',
        directory: folder,
        timeout: 1000,
      });
      const destination = await instance.inspect(inspectRequest(stream)).finally(() => instance.close());
      const area = new Map(saved);
      const sink = await instance.open((await destination.prepare()).layout, {
        run: { node: 'writer', reader: 'reader', stream: 'orders', kind: 'full', plannedAt: 1, ...run },
        state: {
          get: async (key) => area.get(key),
          set: (key, value) => area.set(key, structuredClone(value)),
        },
        shared: {
          get: async (key) => shared.get(key),
          update: async (key, change) => shared.set(key, change(shared.get(key))),
        },
      } as never);
      const checkpoint = () => void (saved = new Map(area));
      checkpoint();
      const write = async (...rows: object[]) => sink.write(Batch.from(rows));
      return {
        destination,
        checkpoint,
        write,
        commit: (...rows: object[]) => write(...rows).finally(checkpoint),
      };
    },
  };
}
