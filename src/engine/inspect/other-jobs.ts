// Searches the state file for another job that writes a destination. A job with another state file cannot be seen.
import type { Finding } from '../../plugin/errors.js';
import type { Endpoint } from '../../plugin/reader.js';
import type { StateReader } from '../../plugin/state/store.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import { isSameEndpoint, isSamePlace } from '../../state/rules/endpoints.js';
import type { DestinationRecord, StreamState } from '../../state/schema.js';
import { type LoadedState, loadStream } from '../../state/store/revisions.js';
import { mayDropDocuments } from './audit/filter.js';
import { hardDeletes } from './audit/hard-deletes.js';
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

/**
 * Jobs that divide one source by their steps write under one label. If one of them mirrored, it would delete the rows of
 * the others, since its own steps drop those documents.
 */
export async function checkDividedSource(facts: StreamFacts & { store: StateReader }): Promise<Finding[]> {
  const { job, store, saved, stream, state, targets } = facts;
  const mirroring = targets.filter(
    (target) => mayDropDocuments(facts, target.node.name) && hardDeletes(facts, target) === 'mirror',
  );
  if (mirroring.length === 0) return [];
  const others: LoadedState[] = [];
  for (const name of (await store.jobs()).filter((each) => each !== job.name))
    others.push(await loadStream(store, { ...saved.key, job: name }));

  return mirroring.flatMap(({ destination: { endpoint } }): Finding | [] => {
    const own = destinationRecord(state, endpoint);
    // A job with the same steps, such as this one under an earlier name, chooses the same documents.
    const sharesLabel = ({ endpoint: place, rowLabel = '', mapping }: DestinationRecord): boolean =>
      isSameEndpoint(place, endpoint) && rowLabel === (own.rowLabel ?? '') && mapping !== own.mapping;
    const other = others.find(
      ({ state: { identity, destinations } }) =>
        identity !== null && isSamePlace(identity.source, stream.source) && destinations.some(sharesLabel),
    )?.key.job;
    if (other === undefined) return [];
    return {
      level: 'fatal',
      rule: 'deletes-foreign',
      message: `The job ${other} also writes ${stream.source.name} to ${endpoint.name}, through other steps. This job would delete the rows of the documents that its own steps drop.`,
      fix: `Give each job its own table, or put \`${job.settingLine('deletes', { hard: 'keep' })}\` in both. If ${other} is no longer in use, run \`sync state reset\` for it.`,
    };
  });
}
