// Takes a batch through a task's steps, and dispatches between them: an output goes to every node that names it,
// a router divides its rows among its outputs, and a node with several inputs gets them one after another.
import { nodeOf, outputOf } from '../../job/graph/declared.js';
import { loadSoftDeletes } from '../../job/plugins/registry.js';
import type { Batch } from '../../plugin/batch.js';
import { SyncError } from '../../plugin/errors.js';
import { addTo } from '../../plugin/state/collector.js';
import type { RowFacts, Step, StepResult } from '../../plugin/transform.js';
import type { Rejection } from '../../plugin/writer.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import type { StepCounts } from '../runtime/result.js';
import type { PluginContexts } from './plugin-context.js';
import type { Task } from './protocol.js';
import { openSpellingGuard } from './spelling-guard.js';

/** A batch that steps have made from the batch that was read, with the way back from each row to its origin. */
export interface TracedBatch {
  batch: Batch;
  /** Returns the number that a row of `batch` had in the batch that was read. */
  origin(row: number): number;
  routes?: StepResult['routes'];
}

export interface StepOutputs {
  /** Returns the batches that reach a node with these inputs. */
  inputsFor(inputs: readonly string[]): TracedBatch[];
  /** By step. Their row numbers are those of the batch that was read. */
  rejections: Map<string, Rejection[]>;
  counts: Record<string, StepCounts>;
  /** Takes further rows through one step. Those that it drops or rejects are left out, and nothing is recorded. */
  applyUncounted(step: string, input: TracedBatch): Promise<TracedBatch>;
}

export type Steps = (batch: Batch, facts: RowFacts) => Promise<StepOutputs>;

/** Keeps the rows that pass `test`. */
export function filterRows(traced: TracedBatch, test: (row: number) => boolean): TracedBatch {
  const rows = [...traced.batch.offsets.keys()].filter(test);
  return { batch: traced.batch.select(rows), origin: (row) => traced.origin(rows[row]!) };
}

/** Selects the rows for one of a router's outputs. A deletion goes to all of them. */
function selectRoute(traced: TracedBatch, output: string): TracedBatch {
  if (output === '') return traced;
  return filterRows(traced, (row) => traced.batch.deleted?.[row] === 1 || traced.routes?.[row] === output);
}

async function applyStep(
  step: Step,
  input: TracedBatch,
  facts: RowFacts,
): Promise<{ traced: TracedBatch; rejections: Rejection[]; counts: StepCounts }> {
  const inputFacts: RowFacts = {
    isRepeat: (row) => facts.isRepeat(input.origin(row)),
    isOwed: (row) => facts.isOwed(input.origin(row)),
  };
  const { batch, origins, routes, rejections = [] } = await step(input.batch, inputFacts);
  if (batch.length !== (origins ?? input.batch).length)
    throw new Error('its `origins` must name the row that each of its rows came from');
  const from = (row: number): number => origins?.[row] ?? row;
  const { deleted, marks, length } = input.batch;
  // A deletion that lost its flag would be written as a row.
  const flagged = deleted ? batch.deleting((row) => deleted[from(row)] === 1) : batch;
  const passed = origins ? new Set(Array.from(origins)).size : length;
  return {
    traced: { batch: flagged.marked(marks), origin: (row) => input.origin(from(row)), routes },
    rejections: rejections.map((each) => ({ ...each, row: input.origin(each.row) })),
    counts: { passed, failed: rejections.length, filtered: length - passed - rejections.length },
  };
}

/** Names the step in an error, unless that is a `SyncError` already. */
function rethrowForStep(node: string): (thrown: unknown) => never {
  return (thrown) => {
    const error = SyncError.from(thrown);
    if (error === thrown) throw error;
    throw new SyncError('permanent', `The step ${node} failed: ${error.message}`, { cause: thrown });
  };
}

export async function openSteps(
  { run, deletes, guarded, steps: nodes }: Pick<Task, 'run' | 'deletes' | 'guarded' | 'steps'>,
  plugins: Plugins,
  contexts: PluginContexts,
): Promise<Steps> {
  const flagDeletes =
    deletes?.field === undefined ? undefined : (await loadSoftDeletes())(deletes.field, deletes.equals);
  const guard = guarded && (await openSpellingGuard(guarded));
  const steps = await Promise.all(
    nodes.map(async (node) => {
      const open = async (): Promise<Step> =>
        (await plugins.transform(node.spec)).open(node.shape, contexts.forNode(node));
      return { ...node, step: await open().catch(rethrowForStep(node.name)) };
    }),
  );

  return async (read, facts) => {
    guard?.(run.reader, read);
    const outputs = new Map<string, TracedBatch[]>([
      [run.reader, [{ batch: flagDeletes?.(read) ?? read, origin: (row) => row }]],
    ]);
    const stepOutputs: StepOutputs = {
      inputsFor: (inputs) =>
        inputs
          .flatMap((input) =>
            outputs.get(nodeOf(input))!.map((traced) => selectRoute(traced, outputOf(input))),
          )
          .filter(({ batch }) => batch.length > 0),
      rejections: new Map(),
      counts: {},
      async applyUncounted(name, input) {
        const { step } = steps.find((each) => each.name === name)!;
        return (await applyStep(step, input, facts).catch(rethrowForStep(name))).traced;
      },
    };
    for (const { name, inputs, step } of steps) {
      const results: TracedBatch[] = [];
      const counts = { passed: 0, filtered: 0, failed: 0 };
      let rejections: Rejection[] = [];
      for (const input of stepOutputs.inputsFor(inputs)) {
        const result = await applyStep(step, input, facts).catch(rethrowForStep(name));
        results.push(result.traced);
        rejections = rejections.concat(result.rejections);
        addTo(counts, result.counts);
      }
      for (const { batch } of results) guard?.(name, batch);
      outputs.set(name, results);
      stepOutputs.rejections.set(name, rejections);
      stepOutputs.counts[name] = counts;
    }
    return stepOutputs;
  };
}
