// What a worker is sent of a task, and how a coordinator recognises a workflow that is already running the task.
import { Throttle } from '../../engine/runtime/throttle.js';
import type { Task } from '../../engine/task/protocol.js';
import type { Job } from '../../job/job.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import type { Endpoint, ReadRequest } from '../../plugin/reader.js';
import type { AckOffset } from '../progress.js';
import type { TaskRequest } from '../protocol.js';
import { canSendKey, digestVariables } from '../secrets.js';
import { VERSION } from '../server.js';

/** Leaves out the parts of the task that would carry documents: fingerprints, and keys that are whole rows. */
export function buildRequest(task: Task, job: Job, parts: number): Omit<TaskRequest, 'session' | 'expected'> {
  const { speed, threads } = job;
  const { records, bytes } = speed;
  const { key, fields, cursor, rejectedKeys } = task.collect;
  const { batchLimit } = new Throttle({ records: records && records / parts, bytes: bytes && bytes / parts });
  const sent: Task = {
    ...task,
    input: { ...task.input, batchLimit },
    collect: {
      key,
      fields,
      cursor: cursor && { ...cursor, overlap: undefined },
      rejectedKeys: rejectedKeys.filter((each) => canSendKey(each, task)),
    },
    ackOffset: undefined,
    // A worker also uses the throttle to hold the reader back while its heartbeats are full.
    throttled: true,
  };
  return { task: sent, variables: digestVariables(task, job), speed, threads };
}

/** What a workflow's memo tells a coordinator that finds the workflow. Other builds read these keys. */
export type Memo = {
  /** A hash of the work that it does. */
  work: string;
  generation: number;
  /** Identifies the progress that it started from. */
  after: string;
  /** A hash of each destination that it writes. */
  destinations: string[];
};

export function hashEndpoint({ address, name }: Endpoint): string {
  return jsonHash([address, name]);
}

export function buildMemo(task: Task, job: Job): Memo {
  const { input, reader, selection, deletes, steps, writers, environment, generation } = task;
  const { range, bound } = input as ReadRequest;
  const nodes = [reader.settings, [...steps, ...writers].map(({ spec, inputs }) => [spec.settings, inputs])];
  const destinations = Object.values(environment.destinations).map(({ endpoint }) => endpoint);
  const ends = [environment.source, environment.versions, destinations];
  const variables = digestVariables(task, job);
  const ackOffset = task.ackOffset as AckOffset | undefined;
  return {
    work: jsonHash([VERSION, range, bound, selection, deletes, nodes, ends, variables, job.speed]),
    generation,
    after: ackOffset ? `${ackOffset.generation}+${ackOffset.batches}` : '',
    destinations: destinations.map(hashEndpoint),
  };
}

/** Whether the workflow with this memo does exactly the task's work, and continues from the progress in the state. */
export function canAttach(memo: Partial<Memo>, task: Task, job: Job): boolean {
  const { work, after } = buildMemo(task, job);
  const ackOffset = task.ackOffset as AckOffset | undefined;
  return memo.work === work && (memo.generation === ackOffset?.generation || memo.after === after);
}
