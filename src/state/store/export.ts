// State as JSON, to move a job to another machine or keep a backup.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json } from '../../plugin/helpers/json.js';
import type { StreamChoice } from '../../plugin/state/label.js';
import type { StateReader, StoredReject, StreamKey } from '../../plugin/state/store.js';
import { storedStateSchema, toStoredState } from '../schema.js';
import { loadStreams } from './revisions.js';
import { loadSharedState } from './shared-state.js';

const FORMAT = 'tidemark-state';
const VERSION = 2;

const reject = z.object({
  key: z.base64(),
  status: z.enum(['new', 'tolerated', 'dismissed']),
  field: z.string().nullable(),
  reason: z.string(),
  summary: z.string().nullable().default(null),
  run: z.int().nullable(),
  time: z.int(),
  digest: z.string(),
  document: z.base64(),
});

const areaEntry = z.object({
  node: z.string(),
  key: z.string(),
  json: z.string().optional(),
  bytes: z.string().optional(),
  expires: z.number().optional(),
});

const portableSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  job: z.string(),
  exportedAt: z.string(),
  checksum: z.string(),
  streams: z.array(
    z.object({
      node: z.string(),
      stream: z.string(),
      generation: z.int().nullable(),
      state: storedStateSchema,
      rejects: z.array(reject),
      areas: z.array(areaEntry).optional(),
    }),
  ),
  shared: z.record(z.string(), z.json()).optional(),
});

/** An export after it has been parsed. */
export type Portable = z.output<typeof portableSchema>;

/** An export as it is written. Its states have the keys of the stored format. */
type StateExport = Omit<Portable, 'streams'> & {
  streams: (Omit<Portable['streams'][number], 'state'> & { state: Json })[];
};

/** Keys are sorted first, so that a tool which reformats the file does not spoil it. */
function checksumOf({ streams, shared }: { streams?: unknown; shared?: unknown }): string {
  const sorted = (_: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash('sha256')
    .update(JSON.stringify(shared ? [streams, shared] : streams, sorted))
    .digest('hex');
}

async function storedRejects(store: StateReader, key: StreamKey): Promise<StoredReject[]> {
  const rejects: StoredReject[] = [];
  for (const summary of await store.rejects(key)) {
    const document = await store.rejectedDocument(key, summary.key);
    if (document !== undefined) rejects.push({ ...summary, document });
  }
  return rejects;
}

/** Safe while the job runs: it is all of one checkpoint. */
export function exportState(store: StateReader, job: string, stream?: StreamChoice): Promise<StateExport> {
  return store.snapshot(() => readState(store, job, stream));
}

async function readState(store: StateReader, job: string, stream: StreamChoice): Promise<StateExport> {
  const streams: StateExport['streams'] = [];
  for (const { key, state } of await loadStreams(store, job, stream)) {
    const rejects = await storedRejects(store, key);
    streams.push({
      node: key.node,
      stream: key.stream,
      generation: (await store.generation(key)) ?? null,
      state: toStoredState(state),
      rejects,
      areas: state.hasPluginState && (await store.pluginState(key)),
    });
  }
  const exportedAt = new Date().toISOString();
  const values = stream === undefined ? await loadSharedState(store, job) : {};
  const content = {
    streams,
    shared: Object.keys(values).length > 0 ? (values as Portable['shared']) : undefined,
  };
  return { format: FORMAT, version: VERSION, job, exportedAt, checksum: checksumOf(content), ...content };
}

export function parsePortable(text: string, name: string): Portable {
  const refuse = (why: string, fix = 'Make it again with `sync state export`.'): never => {
    throw SyncError.refused(`${name} ${why}.`, fix);
  };
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    refuse('is not JSON, or is cut short');
  }
  if (!isObject(data) || data.format !== FORMAT) return refuse('is not an export of Tidemark state');
  if (Number(data.version) > VERSION)
    refuse(`has format ${Number(data.version)}, from a newer release`, 'Upgrade Tidemark.');
  if (data.version === 1) refuse('has format 1, from before the first release');
  const parsed = portableSchema.safeParse(data);
  if (!parsed.success) return refuse(`is damaged at ${parsed.error.issues[0]!.path.join('.')}`);
  if (checksumOf(data) !== parsed.data.checksum)
    refuse('does not match its checksum, so it was changed or damaged');
  return parsed.data;
}
