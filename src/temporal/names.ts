// Workflow ids: `tidemark-SERIES/JOB/STREAM/TICKET/TASK`. Some servers take no more than 255 bytes.
import { labelOf } from '../plugin/state/label.js';
import type { Endpoint } from '../plugin/reader.js';
import type { StreamKey } from '../plugin/state/store.js';
import { truncate } from '../plugin/helpers/text.js';
import { runnableTasks } from '../state/rules/commit.js';
import type { Plan } from '../state/schema.js';
import type { Task } from '../engine/task/protocol.js';
import { jsonHash } from '../plugin/helpers/digest.js';

/** What the ids of all one stream's workflows start with. It needs no quoting in a query. */
export function seriesOf(key: StreamKey, { address, name }: Endpoint): string {
  return `tidemark-${jsonHash([key.job, labelOf(key), address, name])}/`;
}

function idIn(series: string, key: StreamKey, ticket: string, task: number): string {
  return series + [truncate(key.job, 32), truncate(labelOf(key), 32), ticket, task].join('/');
}

export function workflowIdOf({ run, seen, ticket }: Task): string {
  const key = { job: run.job, node: run.reader, stream: run.stream };
  // No run must take a dry run's workflows for orphans.
  return idIn(run.dryRun ? 'tidemark-dry/' : seriesOf(key, seen.source), key, ticket!, run.task);
}

/** Those of the tasks that a saved plan may have out. */
export function plannedIds(key: StreamKey, source: Endpoint, plan: Plan): string[] {
  const { ticket } = plan;
  if (ticket === undefined) return [];
  return runnableTasks(plan).map((task) => idIn(seriesOf(key, source), key, ticket, task));
}

export function placeOf({ address, name }: Endpoint): string {
  return jsonHash([address, name]);
}

export function ticketIn(workflowId: string): string {
  return workflowId.split('/').at(-2)!;
}
