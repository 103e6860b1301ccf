// What a coordinator and a worker say to each other through a task's workflow. All of it is plain JSON.
import type { PlainError } from '../engine/executors/threads/messages.js';
import type { Report, Task } from '../engine/task/protocol.js';
import type { Job } from '../job/job.js';
import type { CursorValue } from '../plugin/cursor.js';
import type { Json } from '../plugin/helpers/json.js';
import type { Counts, Reject } from '../plugin/state/collector.js';
import type { Agreement } from './variable-digests.js';

/** A value itself, or the names of the letters that hold it. */
export type Parcel<Value> = { value: Value } | { pieces: string[] };

/** The input of a workflow and of its activity. `version` and `timeout` must stay, for workers of other versions. */
export interface Start {
  version: string;
  /** Milliseconds without a heartbeat after which the worker is taken for dead. */
  timeout: number;
  /** How many tasks share the job's speed limit. */
  parts: number;
  order: Parcel<Order>;
}

export interface Order {
  task: Task;
  /** Names the coordinator's run. Its tasks share connections on a worker. */
  session: string;
  variables: Agreement;
  speed: Job['speed'];
  threads: Job['threads'];
  /** The documents that one worker can expect of the run. */
  expected: number;
}

/** What the coordinator has left in the workflow for the worker, by name. */
export type Letters = Record<string, Json>;

/** Names the letter that replaces `Start.parts`. */
export const PARTS = 'parts';
/** Names the letter that says how many notes the coordinator has. */
export const TAKEN = 'taken';
export const answerTo = (call: number): string => `answer-${call}`;

export type Answer = Parcel<{ layout: Json } | { error: PlainError }>;

/** A reject without its document and its reason, since Temporal would keep their values in its history. */
export type RejectNote = Pick<Reject, 'key' | 'digest' | 'field'> & { summary: string };

/** What cannot be added up. */
export type Note = { reject: RejectNote } | { resolved: string } | { warning: string };

export type Amounts = Pick<Report, 'deleted' | 'steps' | 'writers' | 'converted' | 'times'> & {
  counts: Counts;
};

/** All that an attempt has had acknowledged, up to the end of one batch. */
export interface Tally {
  batches: number;
  /** How many notes those batches gave. */
  notes: number;
  amounts: Amounts;
  position?: Json;
  highest?: CursorValue;
}

/** A heartbeat. Each holds all that those before it did, but the notes that were taken, so any may be missed. */
export interface Beat {
  worker: string;
  /** The number of the first of `notes`. */
  from: number;
  notes: Note[];
  /** Set when `TAKEN` is needed to make room. */
  isCrowded: boolean;
  /** The newest that needs no note beyond these. */
  tally?: Tally;
  /** The requests for a new layout that wait for an answer. */
  calls: { id: number; writer: string; change: Json }[];
}

/** The result of a workflow. With none of `done`, `error` and `isLost`, the task was stopped. */
export interface Ending {
  beat?: Beat;
  done?: boolean;
  error?: PlainError;
  /** Set if the worker gave no result. `beat` is then its last. */
  isLost?: boolean;
}
