// Writes an export, with one reject or one entry of the plugin state in memory at a time.
import type { StreamChoice } from '../../plugin/state/label.js';
import type { StateReader, StoredReject, StreamKey } from '../../plugin/state/store.js';
import { toStoredState } from '../schema.js';
import { loadStreams } from '../store/revisions.js';
import { loadSharedState } from '../store/shared-state.js';
import { computeChecksum, FORMAT, sortKeys, VERSION } from './format.js';
import { jsonChunks, LongList } from './json-chunks.js';

type Stringify = (item: unknown) => string;

export interface ExportRequest {
  job: string;
  stream?: StreamChoice;
  /** The number of spaces for each level. Without any, the export is one line. */
  indent?: number;
  stop?: AbortSignal;
}

class StoredList extends LongList {
  constructor(
    private readonly items: AsyncIterable<unknown>,
    private readonly stringify: Stringify,
  ) {
    super();
  }

  async *texts(): AsyncGenerator<string> {
    for await (const item of this.items) yield this.stringify(item);
  }
}

async function* readRejects(store: StateReader, key: StreamKey): AsyncGenerator<StoredReject> {
  for await (const summary of store.eachReject(key)) {
    const document = await store.rejectedDocument(key, summary.key);
    if (document !== undefined) yield { ...summary, document };
  }
}

/** The part of an export that its checksum covers. Its lists can be read once. */
async function describeContent(
  store: StateReader,
  { job, stream }: ExportRequest,
  now: number,
  stringify: Stringify,
): Promise<{ streams: object[]; shared: object | undefined }> {
  const streams: object[] = [];
  for (const { key, state } of await loadStreams(store, job, stream)) {
    streams.push({
      node: key.node,
      stream: key.stream,
      generation: (await store.generation(key)) ?? null,
      state: toStoredState(state),
      rejects: new StoredList(readRejects(store, key), stringify),
      areas: state.hasPluginState && new StoredList(store.eachPluginStateEntry(key, now), stringify),
    });
  }
  const shared = stream === undefined ? await loadSharedState(store, job) : {};
  return { streams, shared: Object.keys(shared).length > 0 ? shared : undefined };
}

/**
 * Gives the export's text to `write` in chunks, and waits for each. Returns the number of streams.
 * It reads in one snapshot, so the export is consistent even while the job runs.
 */
export function writeExport(
  store: StateReader,
  request: ExportRequest,
  write: (text: string) => Promise<void> | void,
): Promise<number> {
  const { job, indent, stop } = request;
  return store.snapshot(async () => {
    // The checksum comes first in the file, so the state is read twice. Both reads must use the same time, or an entry
    // of the plugin state could expire between them.
    const now = Date.now();
    const sorted = await describeContent(store, request, now, (item) => JSON.stringify(item, sortKeys));
    const checksum = await computeChecksum(sorted, stop);

    const content = await describeContent(store, request, now, (item) => JSON.stringify(item, null, indent));
    const exportedAt = new Date(now).toISOString();
    const exported = { format: FORMAT, version: VERSION, job, exportedAt, checksum, ...content };
    for await (const chunk of jsonChunks(exported, { indent, stop })) await write(chunk);
    await write('\n');
    return content.streams.length;
  });
}
