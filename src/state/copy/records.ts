// What the copy of a job's state holds, and how it is read. Every later release must be able to read these records.
//
// A job has one `holder` row and one `job` row. Each stream has a `stream` row, and a row for each of its parts. The
// parts can be large, so they are written only when they change, and read only when the stream is restored.
import { z } from 'zod';
import { SyncError } from '../../plugin/errors.js';
import { shortHash } from '../../plugin/helpers/digest.js';
import { isObject } from '../../plugin/helpers/json.js';
import type { StateRow, StateTable, StoredStateRow } from '../../plugin/state/table.js';
import { storedStateSchema, toStoredState } from '../schema.js';
import { disclosureSchema } from '../store/disclosure.js';

const FORMAT = 1;

export const PARTS = ['rejects', 'fingerprints', 'pluginState'] as const;
export type Part = (typeof PARTS)[number];

/** The text of each part of a stream. A part that the stream lacks is empty. */
export type Parts = Record<Part, string>;

/** A random id of the process that wrote the record. */
const author = z.string();

const holderRecord = z.object({
  author,
  pid: z.int(),
  host: z.string(),
  since: z.number(),
  /** Two processes with the same value can see each other's process ids. */
  machine: z.string(),
  /** The holder counts as dead this many milliseconds after it last wrote this row. */
  timeout: z.number(),
  hasEnded: z.boolean(),
});

const jobRecord = z.object({
  author,
  successes: z.record(z.string(), z.number().nullable()),
  lastRunStart: z.number(),
  shared: z.record(z.string(), z.json()),
  /** Whether the job has further shared state, which may hold values and stays out. */
  omitsSharedState: z.boolean(),
});

const revision = z.object({
  number: z.int(),
  time: z.number(),
  reason: z.enum(['progress', 'run', 'set', 'reset', 'rollback', 'import']),
  state: storedStateSchema,
});

const streamRecord = z.object({
  author,
  node: z.string(),
  stream: z.string(),
  newest: revision,
  /** The few older revisions that `sync state rollback` and the checks need, newest first. */
  older: z.array(revision),
  /** No row of the stream has a higher generation. */
  generation: z.number(),
  disclosure: disclosureSchema,
  reconciledAt: z.number(),
  /** Present if a load must start again, because its position or its watermark could not be copied. */
  startsAgain: z.literal(true).optional(),
  /** How many unresolved rejects are not in the copy. */
  omittedRejects: z.int(),
  /** Present if rejects were dismissed after the author wrote this revision. */
  hasDismissals: z.literal(true).optional(),
  /** The digest of each part that belongs to this record. */
  parts: z.record(z.enum(PARTS), z.string()),
});

export type CopiedRevision = z.output<typeof revision>;
export type HolderRecord = z.output<typeof holderRecord>;
export type JobRecord = z.output<typeof jobRecord>;
export type StreamRecord = z.output<typeof streamRecord>;

/** A record as it was read. */
export interface Found<Record> extends Pick<StoredStateRow, 'age'> {
  record: Record;
  digest: string;
}

/** The copy as it was at one moment. */
export interface Copy {
  holder: Found<HolderRecord> | undefined;
  job: Found<JobRecord> | undefined;
  /** By label. */
  streams: Map<string, Found<StreamRecord>>;
  /** By label. Absent unless the parts were asked for. */
  parts: Map<string, Parts> | undefined;
  greatestVersion: bigint;
  /** The labels of the streams whose records cannot be read. */
  damaged: string[];
}

export const NO_PARTS: Parts = { rejects: '', fingerprints: '', pluginState: '' };

/** A row whose version is not chosen yet. */
export type NewRow = Omit<StateRow, 'version'>;

export function digestParts(parts: Parts): Parts {
  const digests = { ...NO_PARTS };
  for (const part of PARTS) digests[part] = parts[part] && shortHash(parts[part]);
  return digests;
}

const encode = (record: object): string => JSON.stringify({ format: FORMAT, ...record });

export function holderRow(record: HolderRecord): NewRow {
  return { kind: 'holder', name: '', value: encode(record) };
}

export function jobRow(record: JobRecord, syncedThrough: number | undefined): NewRow {
  return { kind: 'job', name: '', value: encode(record), syncedThrough };
}

export function streamRow(label: string, record: StreamRecord): NewRow {
  const [newest, ...older] = [record.newest, ...record.older].map((each) => ({
    ...each,
    state: toStoredState(each.state),
  }));
  return { kind: 'stream', name: label, value: encode({ ...record, newest, older }) };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined if the row is damaged. A row of a newer release is refused, since it must not be overwritten. */
function decode<Record>(schema: z.ZodType<Record>, row: StoredStateRow): Found<Record> | undefined {
  const data = parseJson(row.value);
  if (isObject(data) && Number(data.format) > FORMAT)
    throw new SyncError(
      'permanent',
      `The copy of the state has format ${Number(data.format)}, from a newer release.`,
      {
        fix: 'Upgrade Tidemark.',
      },
    );
  const record = schema.safeParse(data).data;
  return record && { record, age: row.age, digest: shortHash(row.value) };
}

const KINDS_TO_READ = {
  holder: ['holder'],
  job: ['job'],
  records: ['holder', 'job', 'stream'],
  all: ['holder', 'job', 'stream', ...PARTS],
};

export async function readCopy(table: StateTable, extent: keyof typeof KINDS_TO_READ): Promise<Copy> {
  const copy: Copy = {
    holder: undefined,
    job: undefined,
    streams: new Map(),
    parts: extent === 'all' ? new Map() : undefined,
    greatestVersion: 0n,
    damaged: [],
  };
  for (const row of await table.read(KINDS_TO_READ[extent])) {
    const { kind, name, version, value } = row;
    if (version > copy.greatestVersion) copy.greatestVersion = version;
    if (kind === 'holder') copy.holder = decode(holderRecord, row);
    else if (kind === 'job') copy.job = decode(jobRecord, row);
    else if (kind === 'stream') {
      const record = decode(streamRecord, row);
      if (record) copy.streams.set(name, record);
      else copy.damaged.push(name);
    } else copy.parts?.set(name, { ...(copy.parts.get(name) ?? NO_PARTS), [kind]: value });
  }
  return copy;
}

/** Undefined if the row cannot be read, also if it is of a newer release. */
export function parseStreamRecord({ value }: StoredStateRow): StreamRecord | undefined {
  return streamRecord.safeParse(parseJson(value)).data;
}
