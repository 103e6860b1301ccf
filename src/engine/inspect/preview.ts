import pLimit from 'p-limit';
import type { Batch } from '../../plugin/batch.js';
import type { ReadContext } from '../../plugin/task.js';
import type { Rejection } from '../../plugin/writer.js';
import { inMemoryJobValues } from '../../state/store/job-values.js';
import { compareAndSwapShared } from '../../state/store/shared-state.js';
import type { Context } from '../runtime/context.js';
import { PluginContexts } from '../task/plugin-context.js';
import type { Task, TaskLink } from '../task/protocol.js';
import { openSteps, type TracedBatch } from '../task/steps.js';
import type { InspectedSource } from './inspection.js';
import { stepNodes } from './projection.js';

/** Runs the steps that lead to one node, outside any task. No state that the plugins set is kept. */
interface TransformPreview {
  /** The context in which the reader is asked for the batches. */
  reading: ReadContext;
  /** What the node would get of a batch, and the rows that the steps would reject. */
  transform(batch: Batch): Promise<{ outputs: TracedBatch[]; rejections: Rejection[] }>;
}

export interface PreviewOptions {
  /** Replaces some of the run variables that the steps see. */
  run?: Partial<Task['run']>;
  /** Lets stateful steps read their saved state. Without it they start from nothing. */
  getState?: TaskLink['getState'];
}

export async function openPreview(
  { job, plugins, store }: Pick<Context, 'job' | 'plugins' | 'store'>,
  source: InspectedSource,
  node: string,
  { run: variables, getState }: PreviewOptions = {},
): Promise<TransformPreview> {
  const { pipeline, stream } = source;
  const run: Task['run'] = {
    job: pipeline.reader.spec.context.job,
    run: null,
    reader: pipeline.reader.name,
    stream: stream.name,
    task: 0,
    kind: 'verify',
    plannedAt: Date.now(),
    window: {},
    isReplay: false,
    dryRun: true,
    ...variables,
  };
  const values = inMemoryJobValues(store);
  const contexts = new PluginContexts(run, {
    getState: getState ?? (() => Promise.resolve([])),
    compareAndSwap: (key, swap) => compareAndSwapShared(values, job.name, key, swap),
  });
  const steps = await openSteps(
    { run, deletes: pipeline.deletes, steps: stepNodes(source, [node], 'saved') },
    plugins,
    contexts,
  );
  const { inputs } = pipeline.flow.find(({ name }) => name === node)!;
  // A step gets one batch at a time.
  const oneAtATime = pLimit(1);
  return {
    reading: contexts.forNode({ name: run.reader }),
    transform: (batch) =>
      oneAtATime(async () => {
        const stepOutputs = await steps(batch, { isRepeat: () => false, isOwed: () => true });
        contexts.takeChanges();
        return {
          outputs: stepOutputs.inputsFor(inputs),
          rejections: [...stepOutputs.rejections.values()].flat(),
        };
      }),
  };
}
