import { loadCollector } from '../../job/plugins.js';
import type { Batch } from '../../plugin/batch.js';
import type { Window } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import type { ReadBack } from '../../plugin/read-back.js';
import type { Selection } from '../../plugin/reader.js';
import { type Context, look, retryPolicy } from '../context.js';
import { type Inspection, selectionOf } from '../inspect.js';
import type { RetryPolicy } from '../retry.js';
import { openSteps } from '../steps.js';

/** One stream's source and destination, ready to be compared. */
export interface Sides {
  context: Context;
  inspection: Inspection;
  policy: RetryPolicy;
  keysOnly: boolean;
  window: Window | undefined;
  readBack: ReadBack;
  selection: Selection;
  /** Of the documents as read, those that should have a row, as the writer would get them. */
  live(batch: Batch): Batch;
  keysOf(batch: Batch): Batch;
}

/** Without a `window`, all that the job covers is compared. */
export async function openSides(
  context: Context,
  inspection: Inspection,
  { keysOnly, window }: { keysOnly: boolean; window?: Window },
): Promise<Sides> {
  const { pipeline, reader, stream, destination, surveyed } = inspection;
  if (!reader.lookup || !destination.readBack)
    throw SyncError.refused(
      `The job's ${reader.lookup ? 'writer' : 'reader'} cannot look rows up to compare them.`,
    );

  const { field = '', initial } = surveyed.cursor ?? {};
  const covered = initial === undefined ? window : { field, ...window, from: window?.from ?? initial };
  const policy = retryPolicy(context, pipeline.retry, stream.name);
  const [readBack, steps, collectors] = await Promise.all([
    look(policy, () => destination.readBack!({ keysOnly, window: covered })),
    openSteps(pipeline),
    loadCollector(),
  ]);
  return {
    context,
    inspection,
    policy,
    keysOnly,
    window: covered,
    readBack,
    selection: selectionOf(inspection),
    live: (batch) => steps(batch).split().kept,
    keysOf: (batch) => collectors.keysOf(batch, stream.key),
  };
}
