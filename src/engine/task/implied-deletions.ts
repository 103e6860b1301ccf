// Finds the documents of a batch that no longer reach a writer, because a step has dropped them or has sent them another
// way. An earlier state of such a document may have a row there. So they go through the remaining steps as deletions,
// which gives them the key that the row has, and lets a stateful step forget them. They are in no count.
import { nodeOf, outputOf } from '../../job/graph/declared.js';
import { upstream } from '../../job/graph/topology.js';
import type { StepNode, Task } from './protocol.js';
import { filterRows, type StepOutputs, type TracedBatch } from './steps.js';

function originsOf(batches: readonly TracedBatch[]): number[] {
  return batches.flatMap((traced) => Array.from(traced.batch.offsets, (_, row) => traced.origin(row)));
}

/** Leaves out the rows with these origins, and the batches that then have none. */
function without(batches: readonly TracedBatch[], origins: readonly number[]): TracedBatch[] {
  const excluded = new Set(origins);
  return batches
    .map((traced) => filterRows(traced, (row) => !excluded.has(traced.origin(row))))
    .filter(({ batch }) => batch.length > 0);
}

const asDeletions = (traced: TracedBatch): TracedBatch => ({
  ...traced,
  batch: traced.batch.deleting(() => true),
});

const rejectedBy = ({ name }: StepNode, outputs: StepOutputs): number[] =>
  outputs.rejections.get(name)!.map(({ row }) => row);

/** The rows that a step has neither passed on nor rejected, as it got them. */
function droppedBy(step: StepNode, outputs: StepOutputs): TracedBatch[] {
  if (outputs.counts[step.name]!.filtered === 0) return [];
  const passed = originsOf(outputs.inputsFor([step.name]));
  return without(outputs.inputsFor(step.inputs), [...passed, ...rejectedBy(step, outputs)]);
}

/**
 * A stateful step may drop a document because it has passed before. Any other step that is not a declared filter is
 * believed only about documents that have changed: an edited script must not empty a table in a full copy.
 */
function dropMeansGone({ pluginState, isFilter }: StepNode, { kind }: Task['run']): boolean {
  return pluginState === undefined && (isFilter === true || kind === 'incremental' || kind === 'changes');
}

/** Returns the deletions for each writer that has `deletesFiltered`, by its name. */
export async function findImpliedDeletions(
  { run, steps, writers }: Pick<Task, 'run' | 'steps' | 'writers'>,
  outputs: StepOutputs,
): Promise<Map<string, TracedBatch[]>> {
  const deleting = writers.filter(({ deletesFiltered }) => deletesFiltered);
  const stepsBefore = (inputs: readonly string[]): StepNode[] => upstream(steps, inputs.map(nodeOf));
  const byStep = new Map<string, TracedBatch[]>();

  /** The deletions that reach a node. One gives way if its document reaches the node by any of its inputs. */
  const arrivingAt = (inputs: readonly string[]): TracedBatch[] => {
    const routers = new Set(inputs.filter((input) => outputOf(input) !== '').map(nodeOf));
    const candidates = [
      ...[...new Set(inputs.map(nodeOf))].flatMap((name) => byStep.get(name) ?? []),
      ...outputs.inputsFor([...routers]).map(asDeletions),
    ];
    return candidates.length === 0 ? [] : without(candidates, originsOf(outputs.inputsFor(inputs)));
  };

  for (const step of stepsBefore(deleting.flatMap(({ inputs }) => inputs))) {
    const dropped = dropMeansGone(step, run) ? droppedBy(step, outputs).map(asDeletions) : [];
    const results: TracedBatch[] = [];
    for (const input of [...arrivingAt(step.inputs), ...dropped])
      results.push(await outputs.applyUncounted(step.name, input));
    byStep.set(step.name, results);
  }

  /** The documents that may still belong to a writer, although they have not reached it. */
  const inDoubt = (inputs: readonly string[]): number[] =>
    stepsBefore(inputs).flatMap((step) => [
      ...rejectedBy(step, outputs),
      ...(step.pluginState ? originsOf(droppedBy(step, outputs)) : []),
    ]);
  return new Map(
    deleting.map(({ name, inputs }) => {
      const arriving = arrivingAt(inputs);
      return [name, arriving.length === 0 ? [] : without(arriving, inDoubt(inputs))];
    }),
  );
}
