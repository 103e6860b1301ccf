import { rejectAllowance } from '../../state/manager/dead-letters.js';
import type { StreamRun } from './stream-run.js';
import { contentFields, ownerOf, stepNodes } from '../inspect/projection.js';
import { guardedPaths } from '../task/spelling-guard.js';
import { selectionOf } from '../inspect/inspect.js';
import { canLookUp } from './rejects.js';
import type { Progress, Seen, Task } from '../task/protocol.js';

/** One task, as the coordinator sees it across its attempts. */
export interface Assignment {
  /** Asked before every attempt, so that a retry starts from the last acknowledged position. */
  describe(): Pick<Task, 'input' | 'ticket' | 'receipt'> & {
    collect?: Pick<Task['collect'], 'cursor' | 'delivered' | 'processed'>;
    /** Absent for documents that are sent by key. */
    plan?: Pick<Task['run'], 'kind' | 'task' | 'plannedAt' | 'window'>;
  };
  /** Set if the task belongs to a plan. */
  isPlanned?: boolean;
  /** Default: all. */
  writers?: string[];
  /** Set if only `writers` lack these documents. Steps must not count them again, nor may they clear a reject. */
  isAside?: boolean;
  /** Whether it reads stored rejects again, which then keep their status. */
  retriesRejects: boolean;
  onCollected?(collected: Progress): void;
  onFailedAttempt?(): void;
  onDone?(): void;
}

function seenBy({ inspection, prepared }: StreamRun): Seen {
  const { stream, transforms, targets } = inspection;
  return {
    source: stream.source,
    canLookUp: canLookUp(inspection),
    versions: Object.fromEntries([...transforms].map(([name, { version }]) => [name, version])),
    destinations: Object.fromEntries(
      targets.map(({ node, shape, placement }, index) => [
        node.name,
        { endpoint: prepared.endpoints[index]!, shape, placement },
      ]),
    ),
  };
}

/** Every attempt gets a generation of its own, saved before it reads, so that what is read later wins. */
export async function taskFor(delivery: StreamRun, assignment: Assignment): Promise<Task> {
  const { coordinator, inspection, prepared, deadLetters, isReplay } = delivery;
  const { job, lease, options, throttle } = coordinator;
  const { pipeline, stream, saved, targets } = inspection;
  const generation = await lease.nextGeneration(saved.key, Math.max(Date.now(), prepared.generationFloor));

  const { writers = targets.map(({ node }) => node.name), isAside } = assignment;
  const {
    input,
    collect,
    ticket,
    receipt,
    plan = { kind: 'keys', task: 0, plannedAt: Date.now(), window: {} },
  } = assignment.describe();
  const selection = selectionOf(inspection);
  const allowance = rejectAllowance(delivery.errorLimit);
  const isErased = targets.some(({ destination }) => destination.scriptRunner?.destructiveStatement);
  delivery.retirement.willRun(generation, plan);
  return {
    run: {
      job: job.name,
      run: coordinator.run,
      reader: pipeline.reader.name,
      stream: stream.name,
      ...plan,
      isReplay,
      dryRun: options.dryRun ?? false,
    },
    reader: pipeline.reader.spec,
    input,
    selection,
    // A reject clears only when its document has reached the writer that may have refused it.
    collect: {
      ...collect,
      key: stream.key,
      fields: contentFields(selection),
      rejectedKeys: isAside ? [] : deadLetters.keys,
    },
    deletes: pipeline.deletes,
    guarded: guardedPaths(inspection, selection),
    // A step that has not heard of a deletion would drop the document as known if it came back.
    steps: stepNodes(inspection, writers, isAside && !('deleted' in input) ? 'scratch' : 'saved'),
    writers: targets
      .filter(({ node }) => writers.includes(node.name))
      .map(({ node: { name, spec, inputs }, destination }) => ({
        name,
        spec,
        inputs,
        layout: prepared.layouts.get(name)!,
        area: destination.stateful ? 'saved' : undefined,
        owner: ownerOf(destination, targets),
      })),
    owesAll:
      isReplay || isErased || options.full === true || plan.kind === 'backfill' || plan.kind === 'keys',
    rejectBudget: allowance === null ? null : allowance + deadLetters.keys.length,
    generation,
    throttled: throttle.isActive,
    seen: seenBy(delivery),
    ticket,
    receipt,
  };
}
