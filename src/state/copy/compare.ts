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

function parseRejects(text: string): RejectSummary[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as CopiedReject)
    .map((reject) => ({ ...reject, reason: reject.summary, run: null }));
}

/** If two hosts have written at once, a part may be of another record. The stream then does without it. */
function unpack(job: string, record: StreamRecord, parts: Parts, head: Head | undefined): NewerStream {
  const digests = digestParts(parts);
  const matches = (part: keyof Parts): boolean => digests[part] === record.parts[part];
  const { node, stream, previous, newest } = record;
  let { state } = newest;
  if (!matches('rejects')) state = restartingPlans(state);
  if (state.hasPluginState && !matches('pluginState')) state = lackingPluginState(state);
  const lacksPrevious = previous && previous.time > (head?.time ?? -Infinity);
  return {
    key: { job, node, stream },
    record,
    revisions: [...(lacksPrevious ? [{ ...previous }] : []), { ...newest, state }],
    rejects: parseRejects(parts.rejects),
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

  const streams = newer.map(([label, record]) =>
    unpack(job, record, copy.parts.get(label) ?? NO_PARTS, heads.get(label)),
  );
  renumber(streams, heads.values());
  const isOwnJobRecord =
    copy.job && (link.seen[''] === copy.job.digest || link.authors.includes(copy.job.author));
  const replaced = link.hasOwnChanges ? newer.flatMap(([label]) => heads.get(label) ?? []) : [];
  const lostCommands = [...new Set(replaced.filter(isCommand).map(({ reason }) => reason))];
  return { copy, link, streams, job: isOwnJobRecord ? undefined : copy.job, lostCommands };
}
