import { upstream } from '../../job/graph/topology.js';
import { Batch } from '../../plugin/batch.js';
import type { SampleOptions } from '../../plugin/reader.js';
import type { Context } from '../runtime/context.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import { type Fields, fieldsIn, withoutPositions } from './field-names.js';
import type { InspectedSource } from './inspection.js';
import { openPreview } from './preview.js';

type BatchCache = Map<string, Promise<Batch>>;

/** Each stream may search every other one. They share the results, so that a command makes each search only once. */
const searchesByCommand = new WeakMap<Plugins, BatchCache>();

/** A read that fails is not kept, so that a retry asks the source again. */
function readOnce(cache: BatchCache, key: unknown, read: () => Promise<Batch> | undefined): Promise<Batch> {
  const id = JSON.stringify(key);
  const batch =
    cache.get(id) ??
    (read() ?? Promise.resolve(Batch.from([]))).catch((error: unknown) => {
      cache.delete(id);
      throw error;
    });
  cache.set(id, batch);
  return batch;
}

/** Samples of one stream, as each of its nodes would get them. Its writers and its checks share each read. */
export class Sampler {
  private readonly cache: BatchCache = new Map();

  constructor(
    private readonly context: Pick<Context, 'job' | 'plugins' | 'store'>,
    private readonly source: InspectedSource,
  ) {}

  /** The sample as a writer would get it. */
  async batchAt(writer: string): Promise<Batch> {
    const sample = await this.read({});
    if (this.source.transforms.size === 0) return sample;
    const batches = await this.transform(writer, sample);
    return Batch.from(batches.flatMap((batch) => Array.from(batch.offsets, (_, row) => batch.document(row))));
  }

  /** The fields of each sampled document as `node` would get it. For the reader, that is before its projection. */
  async fieldsAt(node: string, options: SampleOptions = {}): Promise<Fields[]> {
    const unprojected = node === this.source.pipeline.reader.name;
    return this.listFields(node, await this.read({ ...options, unprojected }));
  }

  /** Searches the source for documents that would reach `node` with a path that the sample lacks. */
  async search(node: string, path: string, options: SampleOptions = {}): Promise<Fields[]> {
    for (const having of this.listOrigins(node, path)) {
      const found = await this.fieldsAt(node, { ...options, having });
      if (found.some((fields) => fields.has(withoutPositions(path)))) return found;
    }
    return [];
  }

  /** Whether another stream that passes through `node` has the path. */
  async isInAnotherStream(node: string, path: string): Promise<boolean> {
    const { job, plugins } = this.context;
    const { pipeline: own, stream: ownStream } = this.source;
    const searches = searchesByCommand.get(plugins) ?? new Map<string, Promise<Batch>>();
    searchesByCommand.set(plugins, searches);

    for (const { reader: readerNode, flow } of job.pipelines) {
      if (![readerNode, ...flow].some(({ name }) => name === node)) continue;
      const isOwn = readerNode.name === own.reader.name;
      if (isOwn && !own.manyStreams) continue;
      const reader = await plugins.reader(readerNode.spec);
      const others = (await reader.streams()).filter((name) => !isOwn || name !== ownStream.name);
      for (const stream of others) {
        for (const having of this.listOrigins(node, path)) {
          const batch = await readOnce(searches, [readerNode.name, stream, having], () =>
            reader.sample?.(stream, undefined, { having, unprojected: true }),
          );
          const found = [...fieldsIn(batch), ...(await this.listFields(node, batch))];
          if (found.some((fields) => fields.has(withoutPositions(path)))) return true;
        }
      }
    }
    return false;
  }

  /** Frees the samples. A writer may keep the sampler for the whole run, and ask it again later. */
  clear(): void {
    this.cache.clear();
  }

  private read(options: SampleOptions): Promise<Batch> {
    const { reader, stream, pipeline } = this.source;
    const { having, newestOnly = false, unprojected = false, unfiltered = false } = options;
    return readOnce(this.cache, [having, newestOnly, unprojected, unfiltered], () =>
      reader.sample?.(stream.name, pipeline.incremental?.cursor, options),
    );
  }

  /** Where the path's value may be in the source: at that path, or in a field that an earlier step takes. */
  private listOrigins(node: string, path: string): string[] {
    const earlier = upstream(this.source.pipeline.flow, [node]).filter(({ name }) => name !== node);
    return [...new Set([path, ...earlier.flatMap(({ needs }) => needs.map(({ field }) => field))])];
  }

  private async listFields(node: string, batch: Batch): Promise<Fields[]> {
    if (node === this.source.pipeline.reader.name || batch.length === 0) return fieldsIn(batch);
    return (await this.transform(node, batch)).flatMap(fieldsIn);
  }

  /** What `node` would get of a sample. Soft-deleted documents count too, since they show the stream's fields. */
  private async transform(node: string, sample: Batch): Promise<Batch[]> {
    const pipeline = { ...this.source.pipeline, deletes: undefined };
    const preview = await openPreview(this.context, { ...this.source, pipeline }, node);
    return (await preview.transform(sample)).outputs.map(({ batch }) => batch);
  }
}
