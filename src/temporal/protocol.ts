// What a coordinator and a worker send each other through a task's workflow. All of it is plain JSON.
// The coordinator sends the start message and signals. The worker sends heartbeats and the workflow's result.
// After a change to these types, or to those that they include, raise `PROTOCOL` in `server.ts`.
import type { PlainError } from '../engine/runtime/plain-error.js';
import type { Task } from '../engine/task/protocol.js';
import type { Job } from '../job/job.js';
import type { Json } from '../plugin/helpers/json.js';
import type { ChunkedPayload } from './chunked-payload.js';
import type { HeartbeatProgress } from './progress.js';
import type { VariableDigests } from './secrets.js';

/** The input of a workflow and of its activity. Workers of other versions read `version` and `timeout`, so keep both. */
export interface StartMessage {
  version: string;
  /** Milliseconds without a heartbeat after which the worker counts as dead. */
  timeout: number;
  /** How many tasks share the job's speed limit. */
  parts: number;
  request: ChunkedPayload<TaskRequest>;
}

export interface TaskRequest extends Pick<Job, 'speed' | 'threads'> {
  task: Task;
  /** Identifies the coordinator's run. The tasks of one run share connections on a worker. */
  session: string;
  variables: VariableDigests;
  /** How many of the run's documents one worker can expect. */
  expected: number;
}

/** Values that the coordinator has signalled to a workflow, by name. The workflow keeps them for the worker to query. */
export type Signals = Record<string, unknown>;

/** Its value replaces `StartMessage.parts`. */
export const PARTS_SIGNAL = 'parts';
/** Its value is the number of events that the coordinator has received. */
export const ACK_SIGNAL = 'taken';
/** Its value is the `Answer` to a `ReviseCall`. */
export const answerSignal = (call: number): string => `answer-${call}`;

/** A call of `TaskLink.revise` on a worker. */
export interface ReviseCall {
  id: number;
  writer: string;
  change: Json;
}

export type Answer = ChunkedPayload<{ layout: Json } | { error: PlainError }>;

export interface Heartbeat extends HeartbeatProgress {
  worker: string;
  /** The calls that wait for an answer. */
  calls: ReviseCall[];
}

/** With none of `done`, `error` and `isLost`, the task was stopped. */
export interface WorkflowResult {
  /** The worker's last heartbeat. */
  heartbeat?: Heartbeat;
  done?: boolean;
  error?: PlainError;
  /** Set if the worker returned no result. */
  isLost?: boolean;
}
