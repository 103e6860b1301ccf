import type { NodeSpec } from '../job/job.js';
import type { Deletes } from '../job/schema.js';
import type { Span } from '../plugin/changes.js';
import type { Collected, CollectRequest } from '../plugin/collector.js';
import type { Json } from '../plugin/json.js';
import type { ReadRequest, Selection } from '../plugin/reader.js';
import type { SinkContext } from '../plugin/writer.js';

/** How many batches one generation can number. A version is `generation * this + the batch's number`. */
export const BATCHES_PER_GENERATION = 1_000_000n;

/** One slice of one reader, with everything downstream of it. Plain JSON, so that it can run anywhere. */
export interface Task {
  stream: string;
  reader: NodeSpec;
  writer: NodeSpec;
  /** A slice, a span of changes, the documents with certain keys, or the deletion of those. Keys are BSON, as base64. */
  input:
    | Omit<ReadRequest, keyof Selection>
    | (Span & Pick<ReadRequest, 'batchLimit'>)
    | { keys: string[] }
    | { deleted: string[] };
  selection: Selection;
  deletes: Deletes | undefined;
  collect: CollectRequest;
  layout: Json;
  sink: Omit<SinkContext, 'revise'>;
  generation: number;
  throttled: boolean;
}

/** Milliseconds that a task's writing side spent waiting for the reader, encoding, and waiting for the server. */
export interface Times {
  reader: number;
  encoder: number;
  writer: number;
}

/** What travels back from a task, as plain JSON. All of it has been acknowledged. */
export interface Report {
  collected: Collected[];
  /** How many of the rows written were deletions. */
  deleted: number;
  converted: Record<string, number>;
  warnings: string[];
  times: Times;
}

/** A task's line to the coordinator. */
export interface TaskLink {
  report(report: Report): void;
  /** Has the coordinator change the destination, and returns the new layout. */
  revise(change: Json): Promise<Json>;
  /** Resolves when the job's speed limit allows this much more. */
  admit(records: number, bytes: number): Promise<void>;
}

/** Where tasks run. */
export interface Executor {
  /**
   * Resolves true once the whole input is acknowledged. After `stop`, the task finishes the batch in flight and
   * resolves false. Either way, and before it rejects, all its reports have been delivered.
   */
  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean>;
  close(): Promise<void>;
}
