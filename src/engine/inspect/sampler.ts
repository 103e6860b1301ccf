import { upstream } from '../../job/graph/topology.js';
import { Batch } from '../../plugin/batch.js';
import { isBefore } from '../../plugin/cursor.js';
import type { SampleOptions } from '../../plugin/reader.js';
import { cursorWatermark, type StreamState } from '../../state/schema.js';
import type { Context } from '../runtime/context.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import { type Fields, fieldsIn, withoutPositions } from './field-names.js';
import type { InspectedSource } from './inspection.js';
import { carrySample } from './preview.js';

/** Whether the run reads more than the latest changes, so that the newest documents are not sample enough. */
export function readsOldDocuments({ options }: Context, { watermark }: StreamState): boolean {
  return watermark === null || options.full === true || options.backfill !== undefined;
}

/** Whether the source has nothing beyond the watermark, so that the run needs no sample. */
export function isIdle({ survey }: InspectedSource, state: StreamState): boolean {
  const [mark, bound] = [cursorWatermark(state), survey.cursor?.bound];
  return state.plans.length === 0 && mark !== undefined && bound !== undefined && !isBefore(mark, bound);
}

/** Each stream may search every other one. They share the results, so that a command makes each search only once. */
const searchesByCommand = new WeakMap<Plugins, Map<string, Promise<Batch>>>();

function cached(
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
    const batch = await cached(this.batches, request, () =>
      reader.sample?.(stream.name, pipeline.incremental?.cursor, request),
    );
    return this.carried(node, batch);
  }

  /** Searches the source for documents that would reach `node` with a path that the sample lacks. */
  async search(node: string, path: string, options: SampleOptions = {}): Promise<Fields[]> {
    for (const having of this.originsOf(node, path)) {
      const found = await this.at(node, { ...options, having });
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
        for (const having of this.originsOf(node, path)) {
          const batch = await cached(searches, [readerNode.name, stream, having], () =>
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
    return (await carrySample(context, source, node, batch)).flatMap((each) => fieldsIn(each));
  }
}
