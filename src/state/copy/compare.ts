// Decides which parts of the state file are older than the copy, and prepares what is to replace them.
import { pluralize } from '../../plugin/helpers/text.js';
import { labelOf } from '../../plugin/state/label.js';
import type { PluginStateEntry, RevisionReason, StateReader, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { startingOver } from '../rules/identity.js';
import { isCommand } from '../store/revisions.js';
import { type CopyLink, loadLink } from './link.js';
import {
  type CopiedRevision,
  type Copy,
  digestParts,
  type JobRecord,
  NO_PARTS,
  type Parts,
  readCopy,
  type StreamRecord,
} from './records.js';
import { dismissedElsewhere, loadRejectsByKey } from './rejects.js';
import { lackingPluginState } from './withhold.js';

/** A stream whose state is taken from the copy. */
export interface NewerStream {
  key: StreamKey;
  record: StreamRecord;
  /** Whether the state file has no revision of it. */
  isNew: boolean;
  /** Oldest first, with the numbers that they get in the state file. */
  revisions: CopiedRevision[];
  /** The part that holds its rejects. Absent if the copy lacks them, as when the key is hidden. The file's then stay. */
  rejects: string | undefined;
  fingerprints: string | undefined;
  pluginState: PluginStateEntry[];
}

export interface Comparison {
  copy: Copy;
  link: CopyLink;
  streams: NewerStream[];
  /** For the other streams, the keys of the rejects that were dismissed on another host. */
  dismissals: { key: StreamKey; rejectKeys: string[] }[];
  /** The job's record, if another host has written it. */
  job: JobRecord | undefined;
  /** The `sync state` commands that never reached the copy, and that restoring it undoes. */
  lostCommands: RevisionReason[];
  /** Whether such a command still holds, and is yet to reach the copy. */
  hasUncopiedCommand: boolean;
}

/** A stream's newest revision in the state file. */
type Head = Pick<CopiedRevision, 'number' | 'time' | 'reason'>;

type RecordOrigin = Pick<StreamRecord, 'node' | 'stream' | 'author' | 'generation'> & { newest: Head };

/** A dismissal does not change this id, since it leaves the revision alone. */
const revisionId = ({ author, newest, generation }: RecordOrigin): string =>
  `${author} ${newest.number} ${generation}`;

/** What `CopyLink.seen` holds once the state file has been compared with this copy. The job's record has the empty name. */
export function seenRecords({ job, streams }: Copy): CopyLink['seen'] {
  const ids = [...streams].map(([label, { record }]): [string, string] => [label, revisionId(record)]);
  return Object.fromEntries(job ? [['', job.digest], ...ids] : ids);
}

export function isCopyNewer(record: RecordOrigin, head: Head | undefined, link: CopyLink): boolean {
  if (!head) return true;
  if (link.seen[labelOf(record)] === revisionId(record)) return false;
  // A file that was restored from a backup may lack its own later revisions.
  if (link.authors.includes(record.author)) return record.newest.number > head.number;
  // Only if both sides have changed on their own do the hosts' clocks decide.
  return !link.hasOwnChanges || record.newest.time >= head.time;
}

/** A part is missing if the table was emptied under a run, and may be of another record if two hosts have run at once. */
async function unpack(
  store: StateReader,
  key: StreamKey,
  record: StreamRecord,
  parts: Parts,
): Promise<NewerStream> {
  const digests = digestParts(parts);
  const matches = (part: keyof Parts): boolean => digests[part] === record.parts[part];
  const { older, newest, disclosure } = record;
  let { state } = newest;
  // Only reading everything again finds the documents whose rejects were lost.
  if (!matches('rejects')) state = startingOver(state);
  if (state.hasPluginState && !matches('pluginState')) state = lackingPluginState(state);

  const [head] = await store.revisions(key, 1);
  const missing = older.filter(({ time }) => time > (head?.time ?? -Infinity)).reverse();
  return {
    key,
    record,
    isNew: !head,
    revisions: [...missing.map((each) => ({ ...each })), { ...newest, state }],
    rejects: disclosure.keyFields.length > 0 && matches('rejects') ? parts.rejects : undefined,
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

interface BothSides {
  copy: Copy;
  link: CopyLink;
  /** By label. */
  heads: Map<string, Head>;
}

/** The copy is read first. A run on this machine may go on meanwhile, and its records must not pass for newer ones. */
async function readBothSides(
  store: StateReader,
  table: StateTable,
  job: string,
  { extent, willWrite }: { extent: 'records' | 'all'; willWrite: boolean },
): Promise<BothSides> {
  const copy = await readCopy(table, extent);
  const saved = await loadLink(store, job);
  // If the job has kept its copy elsewhere in the meantime, this one has missed the file's changes since then.
  const link = { ...saved, hasOwnChanges: saved.hasOwnChanges || saved.place?.id !== table.id };
  const heads = new Map<string, Head>();
  for (const key of await store.streams(job)) heads.set(labelOf(key), (await store.revisions(key, 1))[0]!);
  // A writer always reads the rejects and the plugin state, so that it writes them again if the table has lost them.
  const needsParts = [...copy.streams].some(
    ([label, { record }]) =>
      (willWrite && (record.parts.rejects !== '' || record.parts.pluginState !== '')) ||
      (record.hasDismissals ?? isCopyNewer(record, heads.get(label), link)),
  );
  return needsParts && !copy.parts
    ? readBothSides(store, table, job, { extent: 'all', willWrite })
    : { copy, link, heads };
}

export async function compareWithCopy(
  store: StateReader,
  table: StateTable,
  job: string,
  { willWrite }: { willWrite: boolean },
): Promise<Comparison> {
  const isEmpty = (await store.streams(job)).length === 0;
  const { copy, link, heads } = await readBothSides(store, table, job, {
    extent: isEmpty ? 'all' : 'records',
    willWrite,
  });
  const streams: NewerStream[] = [];
  const dismissals: Comparison['dismissals'] = [];
  for (const [label, { record }] of copy.streams) {
    const key = { job, node: record.node, stream: record.stream };
    const parts = copy.parts?.get(label) ?? NO_PARTS;
    if (isCopyNewer(record, heads.get(label), link)) streams.push(await unpack(store, key, record, parts));
    else if (record.hasDismissals)
      dismissals.push({
        key,
        rejectKeys: dismissedElsewhere(parts.rejects, await loadRejectsByKey(store, key)),
      });
  }
  renumber(streams, heads.values());

  const restored = new Set(streams.map(({ key }) => labelOf(key)));
  const uncopied = [...heads].filter(
    ([label, head]) =>
      link.hasOwnChanges && isCommand(head) && copy.streams.get(label)?.record.newest.time !== head.time,
  );
  const isOwnJobRecord =
    copy.job && (link.seen[''] === copy.job.digest || link.authors.includes(copy.job.record.author));
  return {
    copy,
    link,
    streams,
    dismissals,
    job: isOwnJobRecord ? undefined : copy.job?.record,
    lostCommands: [
      ...new Set(uncopied.flatMap(([label, { reason }]) => (restored.has(label) ? reason : []))),
    ],
    hasUncopiedCommand: uncopied.some(([label]) => !restored.has(label)),
  };
}

/** The warnings about what the streams that come from the copy lack. */
export function listGaps({ streams }: Pick<Comparison, 'streams'>): string[] {
  return streams.flatMap(({ key, record: { omittedRejects } }) =>
    omittedRejects > 0
      ? `${labelOf(key)} has ${pluralize(omittedRejects, 'unresolved reject')} that only the last host's state file holds, because the key is hidden or missing. They cannot be listed, retried or dismissed here: correct the documents, or set \`errorLimit\` in the job.`
      : [],
  );
}
