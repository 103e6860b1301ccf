import { isToken } from '../../plugin/changes.js';
import { cursorType } from '../../plugin/cursor.js';
import type { Json } from '../../plugin/helpers/json.js';
import { labelOf, READER_NODE, type StreamChoice } from '../../plugin/state/label.js';
import type { StateReader } from '../../plugin/state/store.js';
import { isOnScale, timeScale } from '../../state/cursor/time-scale.js';
import { documentsLeft, documentsRead, findPlan } from '../../state/rules/commit.js';
import { verifiedThrough } from '../../state/rules/destinations.js';
import { EMPTY_STATE, type Plan, type StreamState } from '../../state/schema.js';
import { loadDisclosure, publicCursor } from '../../state/store/disclosure.js';
import { loadPause, loadStreamList, type Pause } from '../../state/store/job-values.js';
import { type LoadedState, loadStreams } from '../../state/store/revisions.js';
import { type RunEntry, runHistory } from './history.js';

export interface StreamStatus {
  stream: string;
  /** Whether the job's last run no longer found the stream. It then does not matter how old its data is. */
  retired: boolean;
  watermark: Json;
  /** In seconds, for a token or a time cursor. A cursor also ages while nothing is written, so monitor `syncedThrough`. */
  watermarkAge: number | null;
  syncedThrough: string | null;
  /** Whether the state records an audit. It does not before the first run, or if the audit covers no destination. */
  audited: boolean;
  /** The start of the audit's last complete pass. */
  verifiedThrough: string | null;
  /** The start of an unfinished pass. The state does not tell what share of it is done. */
  verifyingSince: string | null;
  unfinished: { kind: Plan['kind']; tasks: number; done: number; read: number; left: number } | null;
  /** Whether its rows are committed, but its postSql has not yet succeeded. */
  owesPostSql: boolean;
  rejects: { unresolved: number; blocking: number };
  revision: number | null;
}

export interface JobStatus {
  job: string;
  state: string;
  running: { pid: number; host: string; since: string } | null;
  paused: Pause | null;
  lastRun: RunEntry | null;
  warnings: string[];
  streams: StreamStatus[];
}

function watermarkAge({ watermark, identity }: StreamState): number | null {
  if (watermark === null) return null;
  const ageOf = (time: number): number => Math.round((Date.now() - time) / 1000);
  if (isToken(watermark)) return ageOf(watermark.$token.time);
  const scale = timeScale(cursorType(watermark), identity?.cursor ?? { field: '' });
  return scale && isOnScale(scale, watermark) ? ageOf(scale.timeOf(watermark)) : null;
}

const isoTime = (time: number | null | undefined): string | null =>
  typeof time === 'number' ? new Date(time).toISOString() : null;

/** A pass also holds keys of documents, which a step may hide. So only its time is shown. */
function auditStatus(
  state: StreamState,
): Pick<StreamStatus, 'audited' | 'verifiedThrough' | 'verifyingSince'> {
  const audits = state.destinations.flatMap(({ audit }) => audit ?? []);
  const starts = audits.flatMap(({ pass }) => pass?.startedAt ?? []);
  return {
    audited: audits.length > 0,
    verifiedThrough: isoTime(verifiedThrough(state)),
    verifyingSince: starts.length > 0 ? isoTime(Math.min(...starts)) : null,
  };
}

async function loadStreamStatus(
  store: StateReader,
  { key, head, state }: LoadedState,
  retired: boolean,
): Promise<StreamStatus> {
  const plan = findPlan(state, 'ordinary') ?? findPlan(state, 'backfill');
  const disclosure = await loadDisclosure(store, key);
  const rejects = await store.rejectCounts(key);
  return {
    stream: labelOf(key),
    retired,
    watermark: publicCursor(state.watermark, disclosure),
    watermarkAge: disclosure.showsCursor ? watermarkAge(state) : null,
    syncedThrough: isoTime(state.syncedThrough),
    ...auditStatus(state),
    unfinished: plan
      ? {
          kind: plan.kind,
          tasks: plan.tasks.length,
          done: plan.tasks.filter((task) => task.done).length,
          read: documentsRead(plan),
          left: documentsLeft(plan),
        }
      : null,
    owesPostSql: state.loadCycle?.copied === true && !plan,
    rejects: { unresolved: rejects.new + rejects.tolerated, blocking: rejects.new },
    revision: head,
  };
}

/** Needs no lock, and is safe while the job runs. */
export async function jobStatus(store: StateReader, job: string, stream?: StreamChoice): Promise<JobStatus> {
  const [loaded, holder, paused, [lastRun], listed] = await Promise.all([
    loadStreams(store, job, stream),
    store.holder(job),
    loadPause(store, job),
    runHistory(store, job, 1),
    loadStreamList(store, job),
  ]);
  const notStarted = (stream === undefined ? (listed ?? []) : [])
    .filter((name) => !loaded.some(({ key }) => labelOf(key) === name))
    .map((name) => ({ key: { job, node: READER_NODE, stream: name }, head: null, state: EMPTY_STATE }));
  return {
    job,
    state: store.location,
    running: holder ? { ...holder, since: new Date(holder.since).toISOString() } : null,
    paused,
    lastRun: lastRun ?? null,
    warnings: loaded.flatMap(({ damage }) => damage ?? []),
    streams: await Promise.all(
      [...loaded, ...notStarted].map((each) =>
        loadStreamStatus(store, each, listed?.includes(labelOf(each.key)) === false),
      ),
    ),
  };
}
