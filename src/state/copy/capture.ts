// Makes the records of the copy from the state file.
import { isDeepStrictEqual } from 'node:util';
import { isKeyTypeEntry } from '../../plugin/state/key-types.js';
import type { Revision, StateReader, StreamKey } from '../../plugin/state/store.js';
import { withoutCleanStop } from '../rules/restore.js';
import type { StreamState } from '../schema.js';
import { type Disclosure, isComplete, loadDisclosure } from '../store/disclosure.js';
import { loadReconcileTime, loadSuccesses } from '../store/job-values.js';
import { isCommand, parseRevision } from '../store/revisions.js';
import { loadSharedState } from '../store/shared-state.js';
import {
  type CopiedRevision,
  digestParts,
  type JobRecord,
  type Parts,
  type StreamRecord,
} from './records.js';
import { lackingPluginState, publicReject, publicState, restartingPlans } from './withhold.js';

export interface CaptureRequest {
  author: string;
  /** The stream's record that the copy has now. */
  earlier: StreamRecord | undefined;
  /** Set while rows may be written that the record does not know of. None of them may have a higher generation. */
  reservedGeneration: number | undefined;
  /** Fingerprints can be large and every write makes them useless, so only a run's last record has them. */
  withFingerprints: boolean;
  withPluginState: boolean;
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
): Promise<{ text: string; omitsBlocking: boolean }> {
  const lines: string[] = [];
  let omitsBlocking = false;
  for await (const reject of store.eachReject(key)) {
    const shown = publicReject(reject, disclosure);
    if (shown) lines.push(JSON.stringify(shown));
    else omitsBlocking ||= reject.status === 'new';
  }
  return { text: lines.join('\n'), omitsBlocking };
}

function parse(revision: Revision | undefined): CopiedRevision | undefined {
  const state = revision && parseRevision(revision);
  return state && { ...revision, state };
}

/** The revision that `undoLastChange` would choose. After a run it is found without reading the stream's history. */
function findPrevious(
  newest: CopiedRevision,
  beforeNewest: CopiedRevision | undefined,
  earlier: StreamRecord | undefined,
): CopiedRevision | undefined {
  if (isCommand(newest)) return beforeNewest;
  const progress = ({ state }: CopiedRevision): unknown => [state.watermark, state.plans];
  const last = earlier?.newest;
  const hasMoved = last && last.reason !== 'progress' && !isDeepStrictEqual(progress(last), progress(newest));
  return hasMoved ? last : earlier?.previous;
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
  const [saved, beforeNewest] = (await store.revisions(key, 2)).map(parse);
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
  const previous = findPrevious(newest, beforeNewest, earlier);
  const hasLostPlace =
    state.plans.length < saved.state.plans.length ||
    (state.watermark === null && saved.state.watermark !== null);
  const record = {
    author,
    node: key.node,
    stream: key.stream,
    newest,
    previous: previous && { ...previous, state: publicState(previous.state, disclosure) },
    generation: reservedGeneration ?? (await store.generation(key)) ?? 0,
    disclosure,
    reconciledAt: await loadReconcileTime(store, key),
    startsAgain: hasLostPlace || undefined,
    parts: digestParts(parts),
  };
  return { record, parts };
}

export async function captureJob(
  store: StateReader,
  job: string,
  { author, withPluginState }: Pick<CaptureRequest, 'author' | 'withPluginState'>,
): Promise<JobRecord> {
  const all = Object.entries(await loadSharedState(store, job));
  const shown = all.filter(([name]) => withPluginState || isKeyTypeEntry(name));
  return {
    author,
    successes: await loadSuccesses(store, job),
    shared: Object.fromEntries(shown) as JobRecord['shared'],
    omitsSharedState: shown.length < all.length,
  };
}
