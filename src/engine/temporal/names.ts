// Workflow ids: `tidemark-SERIES/JOB/STREAM/TICKET/TASK`. Some servers take no more than 255 characters.
import type { Endpoint } from '../../plugin/reader.js';
import { labelOf } from '../../plugin/label.js';
import { shortened } from '../../plugin/text.js';
import type { Task } from '../task.js';
import { digestOf } from './digest.js';

/** What the ids of all one stream's workflows start with. It needs no quoting in a query. */
export function seriesOf(job: string, label: string, { address, name }: Endpoint): string {
  return `tidemark-${digestOf([job, label, address, name])}/`;
}

export function workflowIdOf({ run, seen, ticket }: Task): string {
  const label = labelOf({ node: run.reader, stream: run.stream });
  // No run must take a dry run's workflows for orphans.
  const series = run.dryRun ? 'tidemark-dry/' : seriesOf(run.job, label, seen.source);
  return series + [shortened(run.job, 32), shortened(label, 32), ticket!, run.task].join('/');
}

export function placeOf({ address, name }: Endpoint): string {
  return digestOf([address, name]);
}

export function ticketIn(workflowId: string): string {
  return workflowId.split('/').at(-2)!;
}
