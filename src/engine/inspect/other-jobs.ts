// Searches the state file for another job that writes a destination. A job with another state file cannot be seen.
import type { Finding } from '../../plugin/errors.js';
import type { Endpoint } from '../../plugin/reader.js';
import type { StateReader } from '../../plugin/state/store.js';
import { isSameEndpoint, isSamePlace } from '../../state/rules/endpoints.js';
import type { StreamState } from '../../state/schema.js';
import { loadStream } from '../../state/store/revisions.js';
import type { StreamFacts } from './inspection.js';

function writesTo({ destinations }: StreamState, endpoint: Endpoint): boolean {
  return destinations.some((each) => isSameEndpoint(each.endpoint, endpoint));
}

/** The name of a job other than `ownJob` with a stream that writes to `endpoint`, and whose state `matches`. */
export async function findOtherJob(
  store: StateReader,
  ownJob: string,
  endpoint: Endpoint,
  matches: (state: StreamState) => boolean = () => true,
): Promise<string | undefined> {
  for (const job of (await store.jobs()).filter((name) => name !== ownJob)) {
    for (const key of await store.streams(job)) {
      const { state } = await loadStream(store, key);
      if (writesTo(state, endpoint) && matches(state)) return job;
    }
  }
  return undefined;
}

/** Refuses a stream's first write to a destination where it would replace the rows of another job. */
export async function checkOtherJobs(facts: StreamFacts & { store: StateReader }): Promise<Finding[]> {
  const { store, saved, stream, targets } = facts;
  // A job that reads the same source, such as this one under an earlier name, writes the same row for a key.
  const readsOtherSource = ({ identity }: StreamState): boolean =>
    identity !== null && !isSamePlace(identity.source, stream.source);
  const findings: Finding[] = [];
  for (const { destination } of targets) {
    const { endpoint, replacesAnyRow, empty } = destination;
    if (!replacesAnyRow || empty || writesTo(saved.state, endpoint)) continue;
    const job = await findOtherJob(store, saved.key.job, endpoint, readsOtherSource);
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
