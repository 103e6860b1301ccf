// Decides which parts of the state file are older than the copy, and prepares what is to replace them.
import { labelOf } from '../../plugin/state/label.js';
import type {
  PluginStateEntry,
  RejectSummary,
  RevisionReason,
  StateReader,
  StreamKey,
} from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { isCommand } from '../store/revisions.js';
import { type CopyLink, loadLink } from './link.js';
import {
  type CopiedRevision,
  type Copy,
  digestParts,
  type Found,
  type JobRecord,
  NO_PARTS,
  type Parts,
  readCopy,
  type StreamRecord,
} from './records.js';
import { type CopiedReject, lackingPluginState, restartingPlans } from './withhold.js';

/** A stream whose state is taken from the copy. */
export interface NewerStream {
  key: StreamKey;
  record: StreamRecord;
  /** Oldest first, with the numbers that they get in the state file. */
  revisions: CopiedRevision[];
  rejects: RejectSummary[];
  /** The keys of those rejects whose documents the state file has. */
  storedDocuments: Set<string>;
  fingerprints: string | undefined;
  pluginState: PluginStateEntry[];
}

export interface Comparison {
  copy: Copy;
  link: CopyLink;
  streams: NewerStream[];
  /** The job's record, if another host has written it. */
  job: JobRecord | undefined;
  /** The `sync state` commands that never reached the copy, and that restoring it undoes. */
  lostCommands: RevisionReason[];
}

/** A stream's newest revision in the state file. */
type Head = Pick<CopiedRevision, 'number' | 'time' | 'reason'>;

export function isCopyNewer(
  record: Pick<Found<StreamRecord>, 'node' | 'stream' | 'author' | 'digest'> & { newest: Head },
  head: Head | undefined,
  link: CopyLink,
): boolean {
  if (!head) return true;
  if (link.seen[labelOf(record)] === record.digest) return false;
  // A file that was restored from a backup may lack its own later revisions.
  if (link.authors.includes(record.author)) return record.newest.number > head.number;
  // Only if both sides have changed on their own do the hosts' clocks decide.
  return !link.hasOwnChanges || record.newest.time >= head.time;
}

/** The copy's rejects replace those of the state file. One that has not changed keeps its document and its full reason. */
function mergeRejects(
  text: string,
  stored: RejectSummary[],
  { disclosure }: StreamRecord,
): Pick<NewerStream, 'rejects' | 'storedDocuments'> {
  const byKey = new Map(stored.map((reject) => [reject.key, reject]));
  // If the key is hidden, the copy has no rejects, and so it cannot tell which of the file's are resolved.
  if (disclosure.keyFields.length === 0) return { rejects: stored, storedDocuments: new Set(byKey.keys()) };

  const storedDocuments = new Set<string>();
  const copied = text === '' ? [] : text.split('\n').map((line) => JSON.parse(line) as CopiedReject);
  const rejects = copied.map((reject) => {
    const { key, digest, status, time, summary } = reject;
    const own = byKey.get(key);
    if (own?.digest !== digest) return { ...reject, reason: summary, run: null };
    storedDocuments.add(key);
    return { ...own, status, time };
  });
  return { rejects, storedDocuments };
}

/** If two hosts have written at once, a part may be of another record. The stream then does without it. */
async function unpack(
  store: StateReader,
  key: StreamKey,
  record: StreamRecord,
  parts: Parts,
): Promise<NewerStream> {
  const [head] = await store.revisions(key, 1);
  const digests = digestParts(parts);
  const matches = (part: keyof Parts): boolean => digests[part] === record.parts[part];
  const { previous, newest } = record;
  let { state } = newest;
  if (!matches('rejects')) state = restartingPlans(state);
  if (state.hasPluginState && !matches('pluginState')) state = lackingPluginState(state);
  const lacksPrevious = previous && previous.time > (head?.time ?? -Infinity);
  return {
    key,
    record,
    revisions: [...(lacksPrevious ? [{ ...previous }] : []), { ...newest, state }],
    ...mergeRejects(parts.rejects, await store.rejects(key), record),
    fingerprints: (matches('fingerprints') && parts.fingerprints) || undefined,
    pluginState: state.hasPluginState ? (JSON.parse(parts.pluginState) as PluginStateEntry[]) : [],
  };
}

/** The revisions keep their numbers where the state file allows that, so that all hosts show the same ones. */
function renumber(streams: NewerStream[], heads: Iterable<Head>): void {
  let last = [...heads].reduce((greatest, { number }) => Math.max(greatest, number), 0);
  for (const revision of streams.flatMap(({ revisions }) => revisions).sort((a, b) => a.number - b.number))
    last = revision.number = Math.max(last + 1, revision.number);
}

export async function compareWithCopy(
  store: StateReader,
  table: StateTable,
  job: string,
): Promise<Comparison> {
  // The copy is read first. A run on this machine may go on meanwhile, and its records must not pass for newer ones.
  const isEmpty = (await store.streams(job)).length === 0;
  let copy = await readCopy(table, isEmpty ? 'all' : 'records');
  const heads = new Map<string, Head>();
  const findNewer = async (): Promise<{ link: CopyLink; newer: [string, Found<StreamRecord>][] }> => {
    const link = await loadLink(store, job);
    for (const key of await store.streams(job)) heads.set(labelOf(key), (await store.revisions(key, 1))[0]!);
    const newer = [...copy.streams].filter(([label, record]) => isCopyNewer(record, heads.get(label), link));
    return { link, newer };
  };
  let { link, newer } = await findNewer();
  if (!isEmpty && newer.length > 0) {
    copy = await readCopy(table, 'all');
    ({ link, newer } = await findNewer());
  }

  const streams: NewerStream[] = [];
  for (const [label, record] of newer) {
    const key = { job, node: record.node, stream: record.stream };
    streams.push(await unpack(store, key, record, copy.parts.get(label) ?? NO_PARTS));
  }
  renumber(streams, heads.values());
  const isOwnJobRecord =
    copy.job && (link.seen[''] === copy.job.digest || link.authors.includes(copy.job.author));
  const replaced = link.hasOwnChanges ? newer.flatMap(([label]) => heads.get(label) ?? []) : [];
  const lostCommands = [...new Set(replaced.filter(isCommand).map(({ reason }) => reason))];
  return { copy, link, streams, job: isOwnJobRecord ? undefined : copy.job, lostCommands };
}
