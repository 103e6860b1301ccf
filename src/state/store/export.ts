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
  /** Absent in an export of the first release. */
  summary: z.string().nullable().default(null),
  run: z.int().nullable(),
  time: z.int(),
  digest: z.string(),
  document: z.base64(),
});

const pluginStateEntry = z.object({
  node: z.string(),
  key: z.string(),
  json: z.string().optional(),
  bytes: z.string().optional(),
  expires: z.number().optional(),
});

const exportSchema = z.object({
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
      /** The plugin state. */
      areas: z.array(pluginStateEntry).optional(),
    }),
  ),
  shared: z.record(z.string(), z.json()).optional(),
});

/** An export after it has been parsed. */
export type ParsedExport = z.output<typeof exportSchema>;

/** An export as it is written. Its states have the keys of the stored format. */
type StateExport = Omit<ParsedExport, 'streams'> & {
  streams: (Omit<ParsedExport['streams'][number], 'state'> & { state: Json })[];
};

/** Keys are sorted first, so that a tool which reformats the file does not change the checksum. */
function computeChecksum({ streams, shared }: { streams?: unknown; shared?: unknown }): string {
  const sorted = (_: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  const content = JSON.stringify(shared ? [streams, shared] : streams, sorted);
  return createHash('sha256').update(content).digest('hex');
}

async function readRejects(store: StateReader, key: StreamKey): Promise<StoredReject[]> {
  const rejects: StoredReject[] = [];
  for (const summary of await store.rejects(key)) {
    const document = await store.rejectedDocument(key, summary.key);
    if (document !== undefined) rejects.push({ ...summary, document });
  }
  return rejects;
}

/** Reads in one snapshot, so the export is consistent even while the job runs. */
export function exportState(store: StateReader, job: string, stream?: StreamChoice): Promise<StateExport> {
  return store.snapshot(() => readState(store, job, stream));
}

async function readState(store: StateReader, job: string, stream: StreamChoice): Promise<StateExport> {
  const streams: StateExport['streams'] = [];
  for (const { key, state } of await loadStreams(store, job, stream)) {
    const rejects = await readRejects(store, key);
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
    shared: Object.keys(values).length > 0 ? (values as ParsedExport['shared']) : undefined,
  };
  return {
    format: FORMAT,
    version: VERSION,
    job,
    exportedAt,
    checksum: computeChecksum(content),
    ...content,
  };
}

export function parseExport(text: string, name: string): ParsedExport {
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
  const parsed = exportSchema.safeParse(data);
  if (!parsed.success) return refuse(`is damaged at ${parsed.error.issues[0]!.path.join('.')}`);
  if (computeChecksum(data) !== parsed.data.checksum)
    refuse('does not match its checksum, so it was changed or damaged');
  return parsed.data;
}
