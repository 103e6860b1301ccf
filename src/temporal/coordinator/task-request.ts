// What of a task goes to a worker, and how a workflow is known to be doing it.
import { Throttle } from '../../engine/runtime/throttle.js';
import type { Task } from '../../engine/task/protocol.js';
import type { Job } from '../../job/job.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import type { ReadRequest } from '../../plugin/reader.js';
import { canTravel } from '../keys.js';
import { placeOf } from '../names.js';
import type { Order } from '../protocol.js';
import { VERSION } from '../server.js';
import { agreementFor } from '../variable-digests.js';
import type { Memo } from './execution.js';
import type { AckOffset } from './inbox.js';

export function ackOffsetOf({ ackOffset }: Task): AckOffset | undefined {
  return ackOffset as AckOffset | undefined;
}

/** The task without what would carry documents: fingerprints, and keys that are whole rows. */
function forTravel(task: Task, { records, bytes }: Job['speed'], parts: number): Task {
  const { key, fields, cursor, rejectedKeys } = task.collect;
  const { batchLimit } = new Throttle({ records: records && records / parts, bytes: bytes && bytes / parts });
  return {
    ...task,
    input: { ...task.input, batchLimit },
    collect: {
      key,
      fields,
      cursor: cursor && { ...cursor, overlap: undefined },
      rejectedKeys: rejectedKeys.filter((each) => canTravel(each, task)),
    },
    ackOffset: undefined,
    // That is also how a worker holds the reader back while its heartbeats are full.
    throttled: true,
  };
}

export function orderFor(task: Task, job: Job, parts: number): Omit<Order, 'session' | 'expected'> {
  const { speed, threads } = job;
  return { task: forTravel(task, speed, parts), variables: agreementFor(task, job), speed, threads };
}

export function memoFor(task: Task, job: Job): Memo {
  const { input, reader, selection, deletes, steps, writers, environment, generation } = task;
  const { range, bound } = input as ReadRequest;
  const nodes = [reader.settings, [...steps, ...writers].map(({ spec, inputs }) => [spec.settings, inputs])];
  const destinations = Object.values(environment.destinations).map(({ endpoint }) => endpoint);
  const ends = [environment.source, environment.versions, destinations];
  const ackOffset = ackOffsetOf(task);
  return {
    work: jsonHash([
      VERSION,
      range,
      bound,
      selection,
      deletes,
      nodes,
      ends,
      agreementFor(task, job),
      job.speed,
    ]),
    generation,
    after: ackOffset ? `${ackOffset.generation}+${ackOffset.batches}` : '',
    destinations: destinations.map(placeOf),
  };
}

/** Whether the workflow with the memo `found` does this very work, and goes on from where the state is. */
export function continues(found: Partial<Memo>, wanted: Memo, ackOffset: AckOffset | undefined): boolean {
  return (
    found.work === wanted.work && (found.generation === ackOffset?.generation || found.after === wanted.after)
  );
}
