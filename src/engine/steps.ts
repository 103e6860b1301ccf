import type { Pipeline } from '../job/job.js';
import { loadSoftDeletes } from '../job/plugins.js';
import type { Batch } from '../plugin/batch.js';

/** What happens to a batch between its reader and its writer. Its rows keep their places. */
export async function openSteps({ deletes }: Pick<Pipeline, 'deletes'>): Promise<(batch: Batch) => Batch> {
  if (deletes?.field === undefined) return (batch) => batch;
  return (await loadSoftDeletes())(deletes.field, deletes.equals);
}
