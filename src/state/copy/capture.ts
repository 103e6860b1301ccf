// Makes the records of the copy from the state file.
import { isDeepStrictEqual } from 'node:util';
import { isKeyTypeEntry } from '../../plugin/state/key-types.js';
import type { Revision, StateReader, StreamKey } from '../../plugin/state/store.js';
import { withoutCleanStop } from '../rules/restore.js';
import type { StreamState } from '../schema.js';
import { type Disclosure, isComplete, loadDisclosure } from '../store/disclosure.js';
import { loadLastRunStart, loadReconcileTime, loadSuccesses } from '../store/job-values.js';
import { isCommand, parseRevision } from '../store/revisions.js';
import { loadSharedState } from '../store/shared-state.js';
import {
  type CopiedRevision,
  digestParts,
  type JobRecord,
  NO_PARTS,
  type Parts,
  type StreamRecord,
} from './records.js';
import { publicReject } from './rejects.js';
import { lackingPluginState, publicState, restartingPlans } from './withhold.js';

export interface CaptureSettings {
  job: string;
  author: string;
  withPluginState: boolean;
}

export interface CaptureRequest extends CaptureSettings {
  /** The stream's record that the copy has now. */
  earlier: StreamRecord | undefined;
  /** Set while rows may be written that the record does not know of. None of them may have a higher generation. */
  reservedGeneration: number | undefined;
  /** Fingerprints can be large and every write makes them useless, so only a run's last record has them. */
  withFingerprints: boolean;
  /** Whether the job has shared state that the copy is not to hold. */
  omitsSharedState: boolean;
}

export interface CapturedStream {
  record: StreamRecord;
  parts: Parts;
}

/** `omitsBlocking` is set if a reject is left out that the next run must fail on. */
async function captureRejects(
  store: StateReader,
  key: StreamKey,
  disclosure: Disclosure,
): Promise<{ text: string; omitted: number; omitsBlocking: boolean }> {
  const lines: string[] = [];
  let omitted = 0;
  let omitsBlocking = false;
  for await (const reject of store.eachReject(key)) {
    const shown = publicReject(reject, disclosure);
    if (shown) lines.push(JSON.stringify(shown));
    else if (reject.status !== 'dismissed') {
      omitted++;
      omitsBlocking ||= reject.status === 'new';
    }
  }
  return { text: lines.join('\n'), omitted, omitsBlocking };
}

function parse(revision: Revision | undefined): CopiedRevision | undefined {
  const state = revision && parseRevision(revision);
  return state && { ...revision, state };
}

/**
 * After a command, the revision that undoing it restores. A command leaves the rows alone, so the checks also need the last
 * run's revision, and the last one that is no `set` or `reset`, to know what the destinations hold.
 */
async function revisionsBeforeCommand(store: StateReader, key: StreamKey): Promise<CopiedRevision[]> {
  const [, ...older] = await store.revisions(key);
  const needed = [
    older[0],
    older.find(({ reason }) => reason !== 'set' && reason !== 'reset'),
    older.find((revision) => !isCommand(revision)),
  ];
  return [...new Set(needed)].flatMap((revision) => parse(revision) ?? []);
}

/** After a run, the revision that `undoLastChange` would choose. Reading the stream's history for it would be slow. */
function revisionsBeforeRun(newest: CopiedRevision, earlier: StreamRecord | undefined): CopiedRevision[] {
  if (!earlier) return [];
  const progress = ({ state }: CopiedRevision): unknown => [state.watermark, state.plans];
  const last = earlier.newest;
  const hasMoved = last.reason !== 'progress' && !isDeepStrictEqual(progress(last), progress(newest));
  return hasMoved ? [last] : earlier.older;
}

/**
 * The copy's record with only its rejects replaced, if it is of the file's newest revision. That revision may have come
 * from the copy, without what is withheld there. So the host that made it must still know it as its own.
 */
export async function captureDismissals(
  store: StateReader,
  key: StreamKey,
  earlier: StreamRecord | undefined,
): Promise<CapturedStream | undefined> {
  const [head] = await store.revisions(key, 1);
  if (!earlier || earlier.newest.time !== head?.time) return undefined;
  const parts = { ...NO_PARTS, rejects: (await captureRejects(store, key, earlier.disclosure)).text };
  const digests = { ...earlier.parts, rejects: digestParts(parts).rejects };
  return { record: { ...earlier, hasDismissals: true, parts: digests }, parts };
}

/**
 * Returns nothing for a stream whose state is damaged, or of which it is not known what the job hides. No commit may be
 * made meanwhile, because the state, the rejects and the plugin state must be those of one revision.
 */
export async function captureStream(
  store: StateReader,
  key: StreamKey,
  request: CaptureRequest,
): Promise<CapturedStream | undefined> {
  const { author, earlier, reservedGeneration } = request;
  const disclosure = await loadDisclosure(store, key);
  const saved = parse((await store.revisions(key, 1))[0]);
  if (!saved || !isComplete(disclosure)) return undefined;

  const rejects = await captureRejects(store, key, disclosure);
  let state: StreamState = publicState(saved.state, disclosure);
  // The next run finds such a reject only by reading its document again.
  if (rejects.omitsBlocking) state = restartingPlans(state);
  if (request.omitsSharedState || (state.hasPluginState && !request.withPluginState))
    state = lackingPluginState(state);
  if (reservedGeneration !== undefined) state = { ...withoutCleanStop(state), inFlight: true };

  const hasFingerprints = request.withFingerprints && disclosure.showsAllValues;
  const parts = {
    rejects: rejects.text,
    fingerprints: (hasFingerprints ? await store.fingerprints(key) : undefined) ?? '',
    pluginState: state.hasPluginState ? JSON.stringify(await store.pluginState(key)) : '',
  };
  const newest = { ...saved, state };
  const older = isCommand(newest)
    ? await revisionsBeforeCommand(store, key)
    : revisionsBeforeRun(newest, earlier);
  const hasLostPlace =
    state.plans.length < saved.state.plans.length ||
    (state.watermark === null && saved.state.watermark !== null);
  const record = {
    author,
    node: key.node,
    stream: key.stream,
    newest,
    older: older.map((each) => ({ ...each, state: publicState(each.state, disclosure) })),
    generation: reservedGeneration ?? (await store.generation(key)) ?? 0,
    disclosure,
    reconciledAt: await loadReconcileTime(store, key),
    startsAgain: hasLostPlace || undefined,
    omittedRejects: rejects.omitted,
    parts: digestParts(parts),
  };
  return { record, parts };
}

export async function captureJob(
  store: StateReader,
  { job, author, withPluginState }: CaptureSettings,
): Promise<JobRecord> {
  const all = Object.entries(await loadSharedState(store, job));
  const shown = all.filter(([name]) => withPluginState || isKeyTypeEntry(name));
  return {
    author,
    successes: await loadSuccesses(store, job),
    lastRunStart: await loadLastRunStart(store, job),
    shared: Object.fromEntries(shown) as JobRecord['shared'],
    omitsSharedState: shown.length < all.length,
  };
}
