// Finds another job whose rows this stream would replace, for destinations that cannot record who writes them.
import type { Finding } from '../../plugin/errors.js';
import type { Endpoint } from '../../plugin/reader.js';
import type { StateReader } from '../../plugin/state/store.js';
import { isSameEndpoint, isSamePlace } from '../../state/rules/endpoints.js';
import type { StreamState } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import type { InspectedSource, Target } from './inspection.js';

function writesTo({ destinations }: StreamState, endpoint: Endpoint): boolean {
  return destinations.some((each) => isSameEndpoint(each.endpoint, endpoint));
}

async function jobWithOtherSource(
  store: StateReader,
  { saved, stream }: InspectedSource,
  endpoint: Endpoint,
): Promise<string | undefined> {
  for (const job of (await store.jobs()).filter((name) => name !== saved.key.job)) {
    for (const key of await store.streams(job)) {
      const { state } = await loadStream(store, key);
      // A job that reads the same source, such as this one under an earlier name, writes the same row for a key.
      if (state.identity && writesTo(state, endpoint) && !isSamePlace(state.identity.source, stream.source))
        return job;
    }
  }
  return undefined;
}

/** Looks only before a stream's first write to a destination, and sees only the jobs of the same state file. */
export async function otherJobFindings(
  store: StateReader,
  source: InspectedSource,
  targets: Target[],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { destination } of targets) {
    const { endpoint, replacesAnyRow, empty } = destination;
    if (!replacesAnyRow || empty || writesTo(source.saved.state, endpoint)) continue;
    const job = await jobWithOtherSource(store, source, endpoint);
    if (job === undefined) continue;
    findings.push({
      level: 'fatal',
      rule: 'table-shared-keys',
      message: `The job ${job} also writes ${endpoint.name}, from another source. Rows with equal keys would replace each other.`,
      fix: `Write to another table. If ${job} is no longer in use, run \`sync state reset\` for it.`,
    });
  }
  return findings;
}
