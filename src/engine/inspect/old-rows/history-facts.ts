// Tells a writer that keeps a history whether a row may differ from the one before it because the job has changed.
import type { FlowNode, Job } from '../../../job/job.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import type { HistoryFacts } from '../../../plugin/tables/history.js';
import type { Endpoint } from '../../../plugin/reader.js';
import { isSameEndpoint } from '../../../state/rules/endpoints.js';
import type { DestinationRecord } from '../../../state/schema.js';
import type { InspectedSource } from '../inspection.js';
import { hashSteps } from '../mapping-hash.js';
import { describeHiding } from './hiding-record.js';

/** `lastRecord` also finds a record that a reset has removed from the state. */
export function historyFacts(
  job: Job,
  source: InspectedSource,
  node: FlowNode,
  lastRecord: (endpoint: Endpoint) => DestinationRecord | undefined,
): HistoryFacts {
  const steps = (): string => hashSteps(job, source, { node }, 'removed');
  return {
    stepsFor(endpoint) {
      // A new secret changes the values too, and only the record of what is hidden tells of that.
      const target = { node, shape: source.shapes.get(node.name)!, destination: {} };
      const { digests } = describeHiding(source, target, lastRecord(endpoint)?.hiding?.salt).record;
      // In a full copy nothing else tells of a change. A variable that differs on each run would hide every change there.
      const counted = source.pipeline.incremental ? steps() : hashSteps(job, source, { node }, 'unfilled');
      return jsonHash([counted, digests.toSorted()]);
    },
    hadMapping: (endpoint, mapping) => lastRecord(endpoint)?.mapping === mapping + steps(),
    hadHistory: (endpoint) =>
      source.saved.state.destinations.some(
        (each) => each.keepsHistory && isSameEndpoint(each.endpoint, endpoint),
      ),
  };
}
