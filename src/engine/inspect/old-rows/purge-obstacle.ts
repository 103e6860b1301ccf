import { isSameEndpoint } from '../../../state/rules/endpoints.js';
import { loadStream } from '../../../state/store/revisions.js';
import type { Context } from '../../runtime/context.js';
import { retryReadOnly } from '../../runtime/retry.js';
import type { InspectedSource, Target } from '../inspection.js';

/** What keeps the destination's purger from removing this stream's rows and no others, if anything does. */
export async function obstacleToPurging(
  context: Context,
  { saved, retryPolicy }: InspectedSource,
  { destination: { purger, endpoint } }: Target,
): Promise<string | undefined> {
  const { store } = context;
  const byHand = 'remove them yourself, and then run once with --full.';
  if (!purger) return `Tidemark cannot remove this job's rows from ${endpoint.name}, so ${byHand}`;

  const jobs = purger.takesAllRows ? await store.jobs() : [];
  for (const job of jobs.filter((name) => name !== saved.key.job)) {
    for (const key of await store.streams(job)) {
      const { state } = await loadStream(store, key);
      if (state.destinations.some((each) => isSameEndpoint(each.endpoint, endpoint)))
        return `The job ${job} also writes ${endpoint.name}, and its rows cannot be told from this job's, so ${byHand} If ${job} is no longer in use, run \`sync state reset\` for it instead.`;
    }
  }
  return retryReadOnly(retryPolicy, async () => purger.obstacle?.());
}
