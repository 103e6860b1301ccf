// What a state file knows about the copy of one job's state. With it, the two can be compared without trusting clocks.
import { z } from 'zod';
import type { JobValues } from '../../plugin/state/store.js';

const NAME = 'copy';

const linkSchema = z.object({
  /** The ids of the records that the copy had when this file was last compared with it. */
  seen: z.record(z.string(), z.string()),
  /** The last processes that have used this file. Their records come from its own revisions. */
  authors: z.array(z.string()),
  /** Set if this file was changed without the copy since then, as with --local. */
  hasOwnChanges: z.boolean(),
  /** Where the copy is, and the job's file if it is on this disk. Absent while the job keeps no copy. */
  place: z.object({ id: z.string(), location: z.string(), file: z.string().optional() }).optional(),
  /** Present once the user has been told that the login may not keep a copy. */
  isRefusalKnown: z.literal(true).optional(),
});

export type CopyLink = z.output<typeof linkSchema>;

const NEVER_COMPARED: CopyLink = { seen: {}, authors: [], hasOwnChanges: true };

export async function loadLink(store: Pick<JobValues, 'jobValue'>, job: string): Promise<CopyLink> {
  return linkSchema.safeParse(await store.jobValue(job, NAME)).data ?? NEVER_COMPARED;
}

/** Needs the job's lock. It writes nothing if `change` leaves the link as it is. */
export async function updateLink(store: JobValues, job: string, change: Partial<CopyLink>): Promise<void> {
  const saved = await loadLink(store, job);
  const changed = { ...saved, ...change };
  if (JSON.stringify(changed) !== JSON.stringify(saved)) await store.updateJobValue(job, NAME, () => changed);
}
