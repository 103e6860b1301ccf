// Hands a batch's pieces to a task's writers. All write at once, and the next batch waits for the slowest.
import { upstream } from '../../job/graph/topology.js';
import { addTo } from '../../plugin/state/collector.js';
import { SyncError } from '../../plugin/errors.js';
import type { RowFacts } from '../../plugin/transform.js';
import type { Sink } from '../../plugin/writer.js';
import type { PluginInstances } from '../runtime/plugin-instances.js';
import type { Report, Task, TaskLink, WriterNode } from './protocol.js';
import type { Contexts } from './plugin-context.js';
import { RowOutcomes } from './row-outcomes.js';
import { narrowed, type StepOutputs } from './steps.js';
import { writeBatch } from './write-batch.js';

export interface Written extends Pick<Report, 'writers' | 'converted' | 'warnings'> {
  fates: RowOutcomes;
  encodeTime: number;
}

interface Outlet extends WriterNode {
  sink: Sink;
  /** The steps before it. */
  steps: string[];
}

export class Writers {
  private readonly outlets: Outlet[] = [];

  /** `close` must follow, also if this fails. */
  async open(task: Task, nodes: PluginInstances, contexts: Contexts, link: TaskLink): Promise<void> {
    for (const node of task.writers) {
      const writer = await nodes.writer(node.spec);
      const sink = await writer.open(node.layout, {
        ...contexts.of(node),
        rejectBudget: task.rejectBudget,
        revise: (change) => link.revise(node.name, change),
      });
      const steps = upstream([...task.steps, node], [node.name]).slice(0, -1);
      this.outlets.push({ ...node, sink, steps: steps.map(({ name }) => name) });
    }
  }

  /** Resolves once every writer has stored its part. No write is left in flight, also if one fails. */
  async write(rows: number, passage: StepOutputs, facts: RowFacts): Promise<Written> {
    const written: Written = {
      fates: new RowOutcomes(rows),
      writers: {},
      converted: {},
      warnings: [],
      encodeTime: 0,
    };
    const settled = await Promise.allSettled(
      this.outlets.map((outlet) => this.writeTo(outlet, new RowOutcomes(rows), passage, facts, written)),
    );
    const errors = settled.flatMap((each): unknown[] => (each.status === 'rejected' ? [each.reason] : []));
    if (errors.length > 0)
      throw errors.find((error) => SyncError.from(error).kind !== 'transient') ?? errors[0];
    return written;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.outlets.map(async ({ sink }) => sink.close?.()));
  }

  private async writeTo(
    outlet: Outlet,
    fates: RowOutcomes,
    passage: StepOutputs,
    facts: RowFacts,
    written: Written,
  ): Promise<void> {
    const { name, inputs, area, sink, steps } = outlet;
    const label = this.outlets.length > 1 ? name : undefined;
    for (const step of steps) for (const each of passage.rejections.get(step)!) fates.rejected(each, step);

    for (const arrival of passage.inputsFor(inputs)) {
      const isNew = (row: number): boolean => {
        const isRepeat = facts.isRepeat(arrival.origin(row));
        if (isRepeat) fates.markUnchanged(arrival.origin(row));
        return !isRepeat;
      };
      const piece = area ? narrowed(arrival, isNew) : arrival;
      const {
        rejections = [],
        converted = {},
        warnings = [],
        encodeTime = 0,
      } = await writeBatch(sink, piece.batch);
      fates.stored(piece);
      for (const each of rejections) fates.rejected({ ...each, row: piece.origin(each.row) }, label);
      for (const [what, count] of Object.entries(converted))
        addTo(written.converted, { [label ? `${label}: ${what}` : what]: count });
      written.warnings.push(...warnings);
      written.encodeTime += encodeTime;
    }
    written.writers[name] = fates.counts;
    written.fates.add(fates);
  }
}
