// The workflows that go on after their coordinator has died.
import { labelOf } from '../../plugin/label.js';
import type { Endpoint } from '../../plugin/reader.js';
import type { Loaded } from '../../state/ledger.js';
import { Execution, type Memo } from './execution.js';
import { Fleet } from './fleet.js';
import { placeOf, seriesOf } from './names.js';
import type { Server } from './server.js';

/** A job with another state file may have the same name and source, so only those that share a table count. */
export function leftoversOf(
  fleet: Fleet,
  { key, state }: Pick<Loaded, 'key' | 'state'>,
  source: Endpoint,
): Promise<Execution[]> {
  const places = state.destinations.map(({ endpoint }) => placeOf(endpoint));
  const query = `WorkflowId STARTS_WITH '${seriesOf(key.job, labelOf(key), source)}' AND ExecutionStatus = 'Running'`;
  return fleet.ask(async () => {
    const found: Execution[] = [];
    for await (const { workflowId, runId, taskQueue, memo } of fleet.client.workflow.list({ query })) {
      const { destinations = [] }: Partial<Memo> = memo ?? {};
      if (taskQueue === fleet.server.taskQueue && destinations.some((each) => places.includes(each)))
        found.push(new Execution(fleet, workflowId, runId));
    }
    return found;
  });
}

/** Resolves with their number once they have ended. The caller holds the job's lock. */
export async function stopLeftovers(server: Server, streams: readonly Loaded[]): Promise<number> {
  const fleet = new Fleet(server);
  try {
    const found: Execution[] = [];
    for (const stream of streams)
      if (stream.state.identity)
        found.push(...(await leftoversOf(fleet, stream, stream.state.identity.source)));
    await Promise.all(found.map((execution) => execution.withdraw()));
    return found.length;
  } finally {
    await fleet.close();
  }
}
