// The workflows that go on after their coordinator has died.
import type { Endpoint } from '../../plugin/reader.js';
import type { LoadedState } from '../../state/store/revisions.js';
import { placeOf, plannedIds, seriesOf } from '../names.js';
import type { TemporalServer } from '../server.js';
import { Execution, type Memo } from './execution.js';
import { WorkerPool } from './worker-pool.js';

/** A job with another state file may have the same name and source, so only those that share a table count. */
export function leftoversOf(
  pool: WorkerPool,
  { key, state }: Pick<LoadedState, 'key' | 'state'>,
  source: Endpoint,
): Promise<Execution[]> {
  const places = state.destinations.map(({ endpoint }) => placeOf(endpoint));
  const query = `WorkflowId STARTS_WITH '${seriesOf(key, source)}' AND ExecutionStatus = 'Running'`;
  return pool.ask(async () => {
    const found: Execution[] = [];
    for await (const { workflowId, runId, taskQueue, memo } of pool.client.workflow.list({ query })) {
      const { destinations = [] }: Partial<Memo> = memo ?? {};
      if (taskQueue === pool.server.taskQueue && destinations.some((each) => places.includes(each)))
        found.push(new Execution(pool, workflowId, runId));
    }
    return found;
  });
}

/** Temporal's list can lack a workflow that has just started, so those of the saved plans are also asked for by id. */
async function allOpen(pool: WorkerPool, stream: LoadedState): Promise<Execution[]> {
  const { identity, plans } = stream.state;
  if (!identity) return [];
  const found = await leftoversOf(pool, stream, identity.source);
  const listed = new Set(found.map(({ id }) => id));
  for (const id of plans.flatMap((plan) => plannedIds(stream.key, identity.source, plan))) {
    const execution = new Execution(pool, id);
    if (!listed.has(id) && (await execution.look()).isOpen) found.push(execution);
  }
  return found;
}

/** Resolves with their number once they have ended. The caller holds the job's lock. */
export async function stopLeftovers(
  server: TemporalServer,
  streams: readonly LoadedState[],
): Promise<number> {
  const pool = new WorkerPool(server);
  try {
    const found: Execution[] = [];
    for (const stream of streams) found.push(...(await allOpen(pool, stream)));
    await Promise.all(found.map((execution) => execution.withdraw()));
    return found.length;
  } finally {
    await pool.close();
  }
}
