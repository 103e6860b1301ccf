// Searches for another job that writes a destination. It sees the jobs of the same state file, and those that keep the copy
// of their state in the same place as this one.
import { type Finding, SyncError } from '../../plugin/errors.js';
import type { Endpoint } from '../../plugin/reader.js';
import { labelOf } from '../../plugin/state/label.js';
import type { StreamKey } from '../../plugin/state/store.js';
import { loadOtherStreams, type OtherStream } from '../../state/copy/other-jobs.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import { isSameEndpoint, isSamePlace } from '../../state/rules/endpoints.js';
import type { DestinationRecord, StreamState } from '../../state/schema.js';
import type { Context } from '../runtime/context.js';
import { openStateTable, withRetries } from '../runtime/state-table.js';
import { mayDropDocuments } from './audit/filter.js';
import { hardDeletes } from './audit/hard-deletes.js';
import type { StreamFacts } from './inspection.js';

function writesTo({ destinations }: StreamState, endpoint: Endpoint): boolean {
  return destinations.some((each) => isSameEndpoint(each.endpoint, endpoint));
}

type Searcher = Pick<Context, 'job' | 'plugins' | 'store'> & Pick<StreamFacts, 'retryPolicy'>;

/** The states of other jobs' streams: all, or those with the label of `only`. */
async function findOtherStreams(
  { job, plugins, store, retryPolicy }: Searcher,
  only?: StreamKey,
): Promise<OtherStream[]> {
  const label = only && labelOf(only);
  const table = await openStateTable(job, plugins);
  const ignoreRefusal = (error: unknown): undefined => {
    if (SyncError.from(error).kind !== 'refused') throw error;
    return undefined;
  };
  const rows =
    table && (await withRetries(table, retryPolicy).readOtherJobs('stream', label).catch(ignoreRefusal));
  return loadOtherStreams(store, rows ?? [], { ownJob: job.name, label });
}

/** Another job's stream that writes to `endpoint`, and whose state `matches`. */
export async function findOtherJob(
  searcher: Searcher,
  endpoint: Endpoint,
  matches: (state: StreamState) => boolean = () => true,
): Promise<OtherStream | undefined> {
  return (await findOtherStreams(searcher)).find(({ state }) => writesTo(state, endpoint) && matches(state));
}

/** The advice for a job that is no longer in use, or that has moved to another table and left its copy behind. */
export function howToForget({ job, removal }: OtherStream): string {
  return removal === undefined
    ? `If ${job} is no longer in use, run \`sync state reset\` for it.`
    : `If ${job} no longer writes there, remove that copy of its state: ${removal};`;
}

/** Refuses a stream's first write to a destination where it would replace the rows of another job. */
export async function checkOtherJobs(facts: StreamFacts & Searcher): Promise<Finding[]> {
  const { saved, stream, targets } = facts;
  // A job that reads the same source, such as this one under an earlier name, writes the same row for a key.
  const readsOtherSource = ({ identity }: StreamState): boolean =>
    identity !== null && !isSamePlace(identity.source, stream.source);
  const findings: Finding[] = [];
  for (const { destination } of targets) {
    const { endpoint, replacesAnyRow, empty } = destination;
    if (!replacesAnyRow || empty || writesTo(saved.state, endpoint)) continue;
    const other = await findOtherJob(facts, endpoint, readsOtherSource);
    if (!other) continue;
    findings.push({
      level: 'fatal',
      rule: 'table-shared-keys',
      message: `The job ${other.job} also writes ${endpoint.name}, from another source. Rows with equal keys would replace each other.`,
      fix: `Write to another table. ${howToForget(other)}`,
    });
  }
  return findings;
}

/**
 * Jobs that divide one source by their steps write under one label. If one of them mirrored, it would delete the rows of
 * the others, since its own steps drop those documents.
 */
export async function checkDividedSource(facts: StreamFacts & Searcher): Promise<Finding[]> {
  const { job, saved, stream, state, targets } = facts;
  const mirroring = targets.filter(
    (target) => mayDropDocuments(facts, target.node.name) && hardDeletes(facts, target) === 'mirror',
  );
  if (mirroring.length === 0) return [];
  const others = await findOtherStreams(facts, saved.key);

  return mirroring.flatMap(({ destination: { endpoint } }): Finding | [] => {
    const own = destinationRecord(state, endpoint);
    // A job with the same steps, such as this one under an earlier name, chooses the same documents.
    const sharesLabel = ({ endpoint: place, rowLabel = '', mapping }: DestinationRecord): boolean =>
      isSameEndpoint(place, endpoint) && rowLabel === (own.rowLabel ?? '') && mapping !== own.mapping;
    const other = others.find(
      ({ state: { identity, destinations } }) =>
        identity !== null && isSamePlace(identity.source, stream.source) && destinations.some(sharesLabel),
    );
    if (!other) return [];
    return {
      level: 'fatal',
      rule: 'deletes-foreign',
      message: `The job ${other.job} also writes ${stream.source.name} to ${endpoint.name}, through other steps. This job would delete the rows of the documents that its own steps drop.`,
      fix: `Give each job its own table, or put \`${job.settingLine('deletes', { hard: 'keep' })}\` in both. ${howToForget(other)}`,
    };
  });
}
