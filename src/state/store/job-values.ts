// A job's small values outside its revisions. They need no lock, so they also carry an operator's requests to a
// running process.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Json } from '../../plugin/helpers/json.js';
import type { JobValues, LockHolder, StreamKey } from '../../plugin/state/store.js';

type Reader = Pick<JobValues, 'jobValue'>;

const pauseSchema = z.object({
  since: z.iso.datetime(),
  /** Null for a pause that lasts until `sync resume`. */
  until: z.iso.datetime().nullable(),
  reason: z.string().nullable(),
});

export type Pause = z.output<typeof pauseSchema>;

/** The pause that is in force at `now`, if there is one. */
export async function loadPause(store: Reader, job: string, now = Date.now()): Promise<Pause | null> {
  const pause = pauseSchema.safeParse(await store.jobValue(job, 'pause')).data;
  return pause && (pause.until === null || Date.parse(pause.until) > now) ? pause : null;
}

export function setPause(store: JobValues, job: string, pause: Pause | null): Promise<void> {
  return store.updateJobValue(job, 'pause', () => pause);
}

/** Continues the sentence "The job is paused". */
export function pauseText({ until, reason }: Pause): string {
  return `until ${until ?? '`sync resume`'}${reason === null ? '' : ` (${reason})`}`;
}

/** The request names one holder of the lock, so that it cannot stop a later run. */
export function requestCancel(store: JobValues, job: string, holder: LockHolder): Promise<void> {
  return store.updateJobValue(job, 'cancel', () => ({ ...holder }));
}

export async function isCancelled(store: Reader, job: string, holder: LockHolder): Promise<boolean> {
  return isDeepStrictEqual(await store.jobValue(job, 'cancel'), holder);
}

/** When a command last asked a follower for the job's lock, in epoch milliseconds. Undefined if none is asking. */
export async function loadLockRequest(store: Reader, job: string): Promise<number | undefined> {
  const time = await store.jobValue(job, 'lock request');
  return typeof time === 'number' ? time : undefined;
}

/** Null withdraws the request. */
export function saveLockRequest(store: JobValues, job: string, time: number | null): Promise<void> {
  return store.updateJobValue(job, 'lock request', () => time);
}

/** The streams of the job's last run. Revisions cannot tell this: they keep a dropped stream, and lack one that never began. */
export async function loadStreamList(store: Reader, job: string): Promise<string[] | undefined> {
  const labels = await store.jobValue(job, 'streams');
  return Array.isArray(labels) ? labels.filter((label) => typeof label === 'string') : undefined;
}

export async function saveStreamList(store: JobValues, job: string, labels: string[]): Promise<void> {
  if (!isDeepStrictEqual(await loadStreamList(store, job), labels))
    await store.updateJobValue(job, 'streams', () => labels);
}

/** For each stream of the job, when the last run that succeeded for it was planned. Null if none has. */
export type Successes = Record<string, number | null>;

const successesSchema = z.record(z.string(), z.number().nullable());

const parseSuccesses = (saved: Json): Successes => successesSchema.safeParse(saved).data ?? {};

export async function loadSuccesses(store: Reader, job: string): Promise<Successes> {
  return parseSuccesses(await store.jobValue(job, 'successes'));
}

export function updateSuccesses(
  store: JobValues,
  job: string,
  change: (saved: Successes) => Successes,
): Promise<void> {
  return store.updateJobValue(job, 'successes', (saved) => change(parseSuccesses(saved)));
}

/** When the last run began that succeeded for any stream, or 0. Unlike the run history, this is in the copy of the state. */
export async function loadLastRunStart(store: Reader, job: string): Promise<number> {
  return Number(await store.jobValue(job, 'last run start'));
}

export async function saveLastRunStart(store: JobValues, job: string, time: number): Promise<void> {
  if ((await loadLastRunStart(store, job)) !== time)
    await store.updateJobValue(job, 'last run start', () => time);
}

/** The time through which all these streams are synced. Undefined if one of them never was, or if there is none. */
export function succeededThrough(successes: Successes): number | undefined {
  const times = Object.values(successes);
  return times.length > 0 && times.every((time) => time !== null) ? Math.min(...times) : undefined;
}

/** Changes the scheduler's record of the job's ticks atomically, so that only one scheduler can claim a tick. */
export function updateTicks(store: JobValues, job: string, change: (saved: Json) => Json): Promise<void> {
  return store.updateJobValue(job, 'ticks', change);
}

export function loadTicks(store: Reader, job: string): Promise<Json> {
  return store.jobValue(job, 'ticks');
}

const reconcileTimeName = ({ node, stream }: StreamKey): string =>
  JSON.stringify(['reconciled', node, stream]);

/** When the stream's keys were last compared, in epoch milliseconds. It is 0 if they never were. */
export async function loadReconcileTime(store: Reader, key: StreamKey): Promise<number> {
  return Number(await store.jobValue(key.job, reconcileTimeName(key)));
}

export function saveReconcileTime(store: JobValues, key: StreamKey, time: number): Promise<void> {
  return store.updateJobValue(key.job, reconcileTimeName(key), () => time);
}

/** Reads from `store`, and keeps all changes in memory. It serves one job. */
export function inMemoryJobValues(store: Reader): JobValues {
  const changed = new Map<string, Json>();
  return {
    jobValue: async (job, name) => (changed.has(name) ? changed.get(name)! : store.jobValue(job, name)),
    async updateJobValue(job, name, change) {
      const saved = await store.jobValue(job, name);
      changed.set(name, change(changed.has(name) ? changed.get(name)! : saved));
    },
  };
}
