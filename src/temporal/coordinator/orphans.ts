// The workflows that go on after their coordinator has died.
import type { Endpoint } from '../../plugin/reader.js';
import type { LoadedState } from '../../state/store/revisions.js';
import { Execution, type Memo } from './execution.js';
import { WorkerPool } from './worker-pool.js';
import { placeOf, plannedIds, seriesOf } from '../names.js';
import type { TemporalServer } from '../server.js';

/** A job with another state file may have the same name and source, so only those that share a table count. */
export function leftoversOf(
  fleet: WorkerPool,
  { key, state }: Pick<LoadedState, 'key' | 'state'>,
  source: Endpoint,
): Promise<Execution[]> {
  const places = state.destinations.map(({ endpoint }) => placeOf(endpoint));
  const query = `WorkflowId STARTS_WITH '${seriesOf(key, source)}' AND ExecutionStatus = 'Running'`;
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

/** Temporal's list can lack a workflow that has just started, so those of the saved plans are also asked for by id. */
async function allOpen(fleet: WorkerPool, stream: LoadedState): Promise<Execution[]> {
  const { identity, plans } = stream.state;
  if (!identity) return [];
  const found = await leftoversOf(fleet, stream, identity.source);
  const listed = new Set(found.map(({ id }) => id));
  for (const id of plans.flatMap((plan) => plannedIds(stream.key, identity.source, plan))) {
    const execution = new Execution(fleet, id);
    if (!listed.has(id) && (await execution.look()).isOpen) found.push(execution);
  }
  return found;
}

/** Resolves with their number once they have ended. The caller holds the job's lock. */
export async function stopLeftovers(
  server: TemporalServer,
  streams: readonly LoadedState[],
): Promise<number> {
  const fleet = new WorkerPool(server);
  try {
    const found: Execution[] = [];
    for (const stream of streams) found.push(...(await allOpen(fleet, stream)));
    await Promise.all(found.map((execution) => execution.withdraw()));
    return found.length;
  } finally {
    await fleet.close();
  }
}
