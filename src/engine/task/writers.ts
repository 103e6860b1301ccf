// Sends the outputs of a task's steps to its writers. All writers work at once, and the next batch waits for the slowest.
import { upstream } from '../../job/graph/topology.js';
import { type Batch, selectChanges } from '../../plugin/batch.js';
import type { Overflow } from '../../plugin/columns.js';
import { SyncError } from '../../plugin/errors.js';
import { addTo } from '../../plugin/state/collector.js';
import type { RowFacts } from '../../plugin/transform.js';
import type { Sink, WriteResult } from '../../plugin/writer.js';
import type { Plugins } from '../runtime/plugin-instances.js';
import type { PluginContexts } from './plugin-context.js';
import type { Report, Task, TaskLink, WriterNode } from './protocol.js';
import { RowOutcomes } from './row-outcomes.js';
import { filterRows, type StepOutputs, type TracedBatch } from './steps.js';

interface Written extends Pick<Report, 'writers' | 'converted' | 'warnings'> {
  outcomes: RowOutcomes;
  /** Their row numbers are those of the batch that was read. */
  overflows: (Overflow & { writer: string })[];
  encodeTime: number;
}

interface OpenSink extends WriterNode {
  sink: Sink;
  /** The names of the steps before it. */
  steps: string[];
}

export class Writers {
  private readonly sinks: OpenSink[] = [];

  /** `close` must follow, also if this fails. */
  async open(task: Task, plugins: Plugins, contexts: PluginContexts, link: TaskLink): Promise<void> {
    for (const node of task.writers) {
      const writer = await plugins.writer(node.spec);
      const sink = await writer.open(node.layout, {
        ...contexts.forNode(node),
        rejectBudget: task.rejectBudget,
        revise: (change) => link.revise(node.name, change),
      });
      const steps = upstream([...task.steps, node], [node.name]).slice(0, -1);
      this.sinks.push({ ...node, sink, steps: steps.map(({ name }) => name) });
    }
  }

  /** Resolves once every writer has stored its part. If one fails, it still waits for the others. */
  async write(
    read: Batch,
    outputs: StepOutputs,
    impliedDeletions: ReadonlyMap<string, TracedBatch[]>,
    facts: RowFacts,
  ): Promise<Written> {
    const written: Written = {
      outcomes: new RowOutcomes(read.length),
      writers: {},
      converted: {},
      overflows: [],
      warnings: [],
      encodeTime: 0,
    };
    const settled = await Promise.allSettled(
      this.sinks.map(async (open) => {
        for (const traced of impliedDeletions.get(open.name) ?? [])
          await writeBatch(open.sink, withChangesOf(read, traced).marked({ onlyIfStored: true }));
        await this.writeTo(open, read, outputs, facts, written);
      }),
    );
    const errors = settled.flatMap((each): unknown[] => (each.status === 'rejected' ? [each.reason] : []));
    if (errors.length > 0)
      throw errors.find((error) => SyncError.from(error).kind !== 'transient') ?? errors[0];
    return written;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.sinks.map(async ({ sink }) => sink.close?.()));
  }

  private async writeTo(
    { name, inputs, pluginState, sink, steps }: OpenSink,
    read: Batch,
    outputs: StepOutputs,
    facts: RowFacts,
    written: Written,
  ): Promise<void> {
    const outcomes = new RowOutcomes(read.length);
    const label = this.sinks.length > 1 ? name : undefined;
    for (const step of steps)
      for (const rejection of outputs.rejections.get(step)!) outcomes.markRejected(rejection, step);

    for (const input of outputs.inputsFor(inputs)) {
      const isNew = (row: number): boolean => {
        const isRepeat = facts.isRepeat(input.origin(row));
        if (isRepeat) outcomes.markUnchanged(input.origin(row));
        return !isRepeat;
      };
      // A stateful writer is promised that it never gets a row twice.
      const traced = pluginState ? filterRows(input, isNew) : input;
      const {
        rejections = [],
        converted = {},
        overflows = [],
        warnings = [],
        encodeTime = 0,
      } = await writeBatch(sink, withChangesOf(read, traced));
      outcomes.markStored(traced);
      for (const each of rejections) outcomes.markRejected({ ...each, row: traced.origin(each.row) }, label);
      for (const [what, count] of Object.entries(converted))
        addTo(written.converted, { [label ? `${label}: ${what}` : what]: count });
      for (const each of overflows)
        written.overflows.push({ ...each, writer: name, row: traced.origin(each.row) });
      written.warnings.push(...warnings);
      written.encodeTime += encodeTime;
    }
    written.writers[name] = outcomes.counts;
    written.outcomes.merge(outcomes);
  }
}

/** Steps make new batches, so each row gets the change of the document that it came from. */
function withChangesOf({ offsets, changes }: Batch, traced: TracedBatch): Batch {
  if (!changes) return traced.batch;
  if (traced.batch.offsets === offsets) return traced.batch.withChanges(changes);
  const origins = traced.batch.offsets.map((_, row) => traced.origin(row));
  return traced.batch.withChanges(selectChanges(changes, origins));
}

/** Deletes the rows that are flagged, and stores the others. A batch has each key once, so the order does not matter. */
async function writeBatch(sink: Sink, batch: Batch): Promise<WriteResult> {
  const { kept, deleted } = batch.split();
  if (deleted.length > 0) {
    if (!sink.delete) throw new SyncError('permanent', "The job's writer cannot delete rows.");
    await sink.delete(deleted);
  }
  const result: WriteResult = kept.length > 0 ? await sink.write(kept) : {};
  const { rejections = [], overflows = [] } = result;
  if (deleted.length === 0 || rejections.length + overflows.length === 0) return result;
  // The sink has numbered the rows of `kept`. The caller needs their numbers in `batch`.
  const rows = new Map(Array.from(batch.offsets, (offset, row) => [offset, row]));
  const renumber = <Item extends { row: number }>(item: Item): Item => ({
    ...item,
    row: rows.get(kept.offsets[item.row]!)!,
  });
  return { ...result, rejections: rejections.map(renumber), overflows: overflows.map(renumber) };
}
