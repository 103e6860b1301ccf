// One rule for the scheduler, which kills a runner, and for the runner, which exits by itself without one.
import type { Job } from '../job/job.js';

/** Milliseconds that a run has to checkpoint once it is asked to stop. Killing it then is as safe as any crash. */
const GRACE = 20_000;

/** How long a run has to end once it is stopped. After hooks outlast a stop, and a kill would leave their programs running. */
export function graceOf(job: Job | undefined): number {
  const hooks = job?.hooks.filter(({ event }) => event.startsWith('after')) ?? [];
  return hooks.reduce((sum, { timeout }) => sum + timeout, Math.min(GRACE, job?.schedule?.timeout ?? GRACE));
}
