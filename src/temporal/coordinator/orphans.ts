// An orphan is a workflow that goes on after its coordinator has died.
import type { Endpoint } from '../../plugin/reader.js';
import type { StreamKey } from '../../plugin/state/store.js';
import type { StreamState } from '../../state/schema.js';
import type { LoadedState } from '../../state/store/revisions.js';
import { plannedIds, workflowIdPrefix } from '../names.js';
import type { TemporalServer } from '../server.js';
import { Execution } from './execution.js';
import { hashEndpoint, type Memo } from './task-request.js';
import { WorkerPool } from './worker-pool.js';

/** A job with another state file may have the same name and source, so only workflows that share a destination count. */
export function listOrphans(
  pool: WorkerPool,
  key: StreamKey,
  state: StreamState,
  source: Endpoint,
): Promise<Execution[]> {
  const ours = state.destinations.map(({ endpoint }) => hashEndpoint(endpoint));
  const query = `WorkflowId STARTS_WITH '${workflowIdPrefix(key, source)}' AND ExecutionStatus = 'Running'`;
  return pool.request(async () => {
    const orphans: Execution[] = [];
    for await (const { workflowId, runId, taskQueue, memo } of pool.client.workflow.list({ query })) {
      const { destinations = [] }: Partial<Memo> = memo ?? {};
      if (taskQueue === pool.server.taskQueue && destinations.some((each) => ours.includes(each)))
        orphans.push(new Execution(pool, workflowId, runId));
    }
    return orphans;
  });
}

/** Resolves with the number of orphans once they have ended. The caller holds the job's lock. */
export async function cancelAllOrphans(
  server: TemporalServer,
  streams: readonly LoadedState[],
): Promise<number> {
  const pool = new WorkerPool(server);
  try {
    const orphans: Execution[] = [];
    for (const { key, state } of streams) {
      const source = state.identity?.source;
      if (!source) continue;
      orphans.push(...(await listOrphans(pool, key, state, source)));
      // Temporal's list can lack a workflow that has just started, so those of the saved plans are also looked up by id.
      for (const id of state.plans.flatMap((plan) => plannedIds(key, source, plan))) {
        const execution = new Execution(pool, id);
        const isListed = orphans.some((each) => each.id === id);
        if (!isListed && (await execution.describe()).isOpen) orphans.push(execution);
      }
    }
    await Promise.all(orphans.map((execution) => execution.cancel()));
    return orphans.length;
  } finally {
    await pool.close();
  }
}
