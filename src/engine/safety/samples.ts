import { Batch } from '../../plugin/batch.js';
import type { SampleOptions } from '../../plugin/reader.js';
import { upstream } from '../../job/graph.js';
import type { Context } from '../context.js';
import { rehearse } from '../flow/rehearsal.js';
import type { InspectedSource } from '../inspect.js';
import { type Fields, fieldsIn, withoutPositions } from './field-names.js';

/** The streams of one command share their searches in each other, or their number would grow with its square. */
const searchesByCommand = new WeakMap<Context['nodes'], Map<string, Promise<Batch>>>();

function remembered(
  batches: Map<string, Promise<Batch>>,
  key: unknown,
  read: () => Promise<Batch> | undefined,
): Promise<Batch> {
  const id = JSON.stringify(key);
  const batch =
    batches.get(id) ??
    (read() ?? Promise.resolve(Batch.from([]))).catch((error: unknown) => {
      batches.delete(id);
      throw error;
    });
  batches.set(id, batch);
  return batch;
}

/** Samples of one stream, as each of its nodes would get them. The reader gets them without its projection. */
export class Samples {
  private readonly batches = new Map<string, Promise<Batch>>();

  constructor(
    private readonly context: Context,
    private readonly source: InspectedSource,
  ) {}

  async at(node: string, options: SampleOptions = {}): Promise<Fields[]> {
    const { reader, stream, pipeline } = this.source;
    const request = { ...options, unprojected: node === pipeline.reader.name };
    const batch = await remembered(this.batches, request, () =>
      reader.sample?.(stream.name, pipeline.incremental?.cursor, request),
    );
    return this.carried(node, batch);
  }

  /** Searches the source for documents that would reach `node` with a path that the sample lacks. */
  async search(node: string, path: string): Promise<Fields[]> {
    for (const having of this.originsOf(node, path)) {
      const found = await this.at(node, { having });
      if (found.some((fields) => fields.has(withoutPositions(path)))) return found;
    }
    return [];
  }

  /** Whether another stream that passes through `node` has the path. */
  async isInAnotherStream(node: string, path: string): Promise<boolean> {
    const { job, nodes } = this.context;
    const { pipeline: own, stream: ownStream } = this.source;
    const searches = searchesByCommand.get(nodes) ?? new Map<string, Promise<Batch>>();
    searchesByCommand.set(nodes, searches);

    for (const { reader: readerNode, flow } of job.pipelines) {
      if (![readerNode, ...flow].some(({ name }) => name === node)) continue;
      const isOwn = readerNode.name === own.reader.name;
      if (isOwn && !own.manyStreams) continue;
      const reader = await nodes.reader(readerNode.spec);
      const others = (await reader.streams()).filter((name) => !isOwn || name !== ownStream.name);
      for (const stream of others) {
        for (const having of this.originsOf(node, path)) {
          const batch = await remembered(searches, [readerNode.name, stream, having], () =>
            reader.sample?.(stream, undefined, { having, unprojected: true }),
          );
          const found = [...fieldsIn(batch), ...(await this.carried(node, batch))];
          if (found.some((fields) => fields.has(withoutPositions(path)))) return true;
        }
      }
    }
    return false;
  }

  /** Where the path's value may be in the source: at that path, or in a field that an earlier step takes. */
  private originsOf(node: string, path: string): string[] {
    const earlier = upstream(this.source.pipeline.flow, [node]).filter(({ name }) => name !== node);
    return [...new Set([path, ...earlier.flatMap(({ needs }) => needs.map(({ field }) => field))])];
  }

  private async carried(node: string, batch: Batch): Promise<Fields[]> {
    const { context, source } = this;
    if (node === source.pipeline.reader.name || batch.length === 0) return fieldsIn(batch);
    // Soft-deleted documents show the stream's fields as well as any.
    const pipeline = { ...source.pipeline, deletes: undefined };
    const rehearsal = await rehearse(context, { ...source, pipeline }, node);
    return (await rehearsal.carry(batch)).flatMap((piece) => fieldsIn(piece.batch));
  }
}
