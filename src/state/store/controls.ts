// What an operator asks of a job's runs. It is kept in state, so that it reaches every process.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { LockHolder, StateStore } from '../../plugin/state/store.js';

const pauseSchema = z.object({
  since: z.iso.datetime(),
  /** Null for a pause that lasts until `sync resume`. */
  until: z.iso.datetime().nullable(),
  reason: z.string().nullable(),
});

export type Pause = z.output<typeof pauseSchema>;

/** The pause that is in force at `now`. */
export async function pauseOf(store: StateStore, job: string, now = Date.now()): Promise<Pause | null> {
  const pause = pauseSchema.safeParse(await store.jobValue(job, 'pause')).data;
  return pause && (pause.until === null || Date.parse(pause.until) > now) ? pause : null;
}

export function setPause(store: StateStore, job: string, pause: Pause | null): Promise<void> {
  return store.updateJobValue(job, 'pause', () => pause);
}

/** Continues "The job is paused". */
export function pauseText({ until, reason }: Pause): string {
  return `until ${until ?? '`sync resume`'}${reason === null ? '' : ` (${reason})`}`;
}

/** The request names one holder of the lock, so that it cannot stop a later run. */
export function requestCancel(store: StateStore, job: string, holder: LockHolder): Promise<void> {
  return store.updateJobValue(job, 'cancel', () => ({ ...holder }));
}

export async function isCancelled(store: StateStore, job: string, holder: LockHolder): Promise<boolean> {
  return isDeepStrictEqual(await store.jobValue(job, 'cancel'), holder);
}
