// Workflow ids: `tidemark-SERIES/JOB/STREAM/TICKET/TASK`. Some servers take no more than 255 bytes.
import type { Task } from '../engine/task/protocol.js';
import { jsonHash } from '../plugin/helpers/digest.js';
import { truncate } from '../plugin/helpers/text.js';
import type { Endpoint } from '../plugin/reader.js';
import { labelOf } from '../plugin/state/label.js';
import type { StreamKey } from '../plugin/state/store.js';
import { runnableTasks } from '../state/rules/commit.js';
import type { Plan } from '../state/schema.js';

/** What the ids of all one stream's workflows start with. It needs no quoting in a query. */
export function seriesOf(key: StreamKey, { address, name }: Endpoint): string {
  return `tidemark-${jsonHash([key.job, labelOf(key), address, name])}/`;
}

function idIn(series: string, key: StreamKey, executionId: string, task: number): string {
  return series + [truncate(key.job, 32), truncate(labelOf(key), 32), executionId, task].join('/');
}

export function workflowIdOf({ run, environment, executionId }: Task): string {
  const key = { job: run.job, node: run.reader, stream: run.stream };
  // No run must take a dry run's workflows for orphans.
  return idIn(run.dryRun ? 'tidemark-dry/' : seriesOf(key, environment.source), key, executionId!, run.task);
}

/** Those of the tasks that a saved plan may have out. */
export function plannedIds(key: StreamKey, source: Endpoint, plan: Plan): string[] {
  const { executionId } = plan;
  if (executionId === undefined) return [];
  return runnableTasks(plan).map((task) => idIn(seriesOf(key, source), key, executionId, task));
}

export function placeOf({ address, name }: Endpoint): string {
  return jsonHash([address, name]);
}

export function executionIdIn(workflowId: string): string {
  return workflowId.split('/').at(-2)!;
}
