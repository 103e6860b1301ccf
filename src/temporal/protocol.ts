// What a coordinator and a worker send each other through a task's workflow. All of it is plain JSON.
// The coordinator sends the start message and signals. The worker sends heartbeats and the workflow's result.
// After a change here, raise `PROTOCOL` in `server.ts`.

import type { PlainError } from '../engine/runtime/plain-error.js';
import { decodeDocument } from '../engine/runtime/reject-format.js';
import { noTimes } from '../engine/runtime/result.js';
import type { Report, Task } from '../engine/task/protocol.js';
import type { Job } from '../job/job.js';
import type { CursorValue } from '../plugin/cursor.js';
import type { Json } from '../plugin/helpers/json.js';
import { type Counts, noCounts, type Reject } from '../plugin/state/collector.js';
import type { ChunkedPayload } from './chunked-payload.js';
import type { VariableDigests } from './variable-digests.js';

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

/** The parts of a report that cannot be added up. A reject has no document and no reason, as Temporal would keep their values. */
export type Event =
  | { reject: Pick<Reject, 'key' | 'digest' | 'field'> & { summary: string } }
  | { resolved: string }
  | { warning: string };

type Amounts = Pick<Report, 'deleted' | 'steps' | 'writers' | 'converted' | 'times'> & { counts: Counts };

/** The sum of an attempt's reports, up to the end of one batch. An `AckOffset` saves the first three keys in the state. */
export interface Totals {
  batches: number;
  /** How many events those batches had. */
  notes: number;
  amounts: Amounts;
  position?: Json;
  highest?: CursorValue;
}

/** Each heartbeat repeats the earlier ones, except for acknowledged events. So the coordinator may miss any of them. */
export interface Heartbeat {
  worker: string;
  /** The number of the first of `events`, counted over the whole attempt. */
  firstEvent: number;
  events: Event[];
  /** Set when the worker needs an `ACK_SIGNAL` to make room for more events. */
  needsAck: boolean;
  /** The latest totals whose events are all in this heartbeat or an earlier one. */
  totals?: Totals;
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

export const NO_TOTALS: Totals = {
  batches: 0,
  notes: 0,
  amounts: { counts: noCounts(), deleted: 0, steps: {}, writers: {}, converted: {}, times: noTimes() },
};

/** Returns `a + sign * b` for each number in the two, at any depth. */
export function addAmounts<Tree extends object>(a: Tree, b: Partial<Tree>, sign: 1 | -1 = 1): Tree {
  const sums = new Map<string, unknown>(Object.entries(a));
  for (const [name, amount] of Object.entries(b as Record<string, number | object>)) {
    if (typeof amount === 'number') sums.set(name, Number(sums.get(name) ?? 0) + sign * amount);
    else sums.set(name, addAmounts(sums.get(name) ?? {}, amount, sign));
  }
  return Object.fromEntries(sums) as Tree;
}

/** In characters of base64. A heartbeat has room for several such keys. */
const MAX_KEY_LENGTH = 64 * 1024;

/**
 * Whether a reject's key may pass through Temporal. That is so if the source can find the document by it. A reject
 * without such a key is stored under its whole row, and Temporal must never get a row.
 */
export function canSendKey(key: string, { environment, collect }: Task): boolean {
  if (!environment.canLookUp || key.length > MAX_KEY_LENGTH) return false;

  return Object.keys(decodeDocument(key)).every((field) => collect.key.includes(field));
}
