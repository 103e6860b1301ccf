import type { JobNode, NodeSpec } from '../../job/job.js';
import type { Deletes } from '../../job/schema.js';
import type { Span } from '../../plugin/changes.js';
import type { Collected, CollectRequest, Counts } from '../../plugin/state/collector.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Endpoint, ReadRequest, Selection } from '../../plugin/reader.js';
import type { Shape } from '../../plugin/shape.js';
import type { PluginStateEntry } from '../../plugin/state/store.js';
import type { RunVariables } from '../../plugin/task.js';
import type { InspectRequest, SinkContext } from '../../plugin/writer.js';
import type { Maybe } from '../../state/store/shared-state.js';
import type { GuardedPaths } from './spelling-guard.js';
import type { Inspection } from '../inspect/inspect.js';

/** How many batches one generation can number. A version is `generation * this + the batch's number`. */
export const BATCHES_PER_GENERATION = 1_000_000n;

interface Placed extends Pick<JobNode, 'name' | 'spec' | 'inputs'> {
  /** Its private area, if it is stateful. What is set in a `scratch` one lasts for one batch. */
  area?: 'saved' | 'scratch';
  /** What that area is kept under. Default: `name`. */
  owner?: string;
}

export type StepNode = Placed & { shape: Shape };
export type WriterNode = Placed & { layout: Json };

/** The part of a writer's `InspectRequest` that decides where a stream goes, besides the stream. */
export type Placement = Pick<
  InspectRequest,
  'reader' | 'label' | 'manyStreams' | 'manyReaders' | 'isIncremental' | 'cursor'
>;

/** What the coordinator has found a task's nodes to be. Another machine must find the same. */
export interface Seen {
  source: Endpoint;
  canLookUp: boolean;
  /** By step. */
  versions: Record<string, string | undefined>;
  /** By writer. */
  destinations: Record<string, { endpoint: Endpoint; shape: Shape; placement: Placement }>;
}

/** One slice of one reader, with everything downstream of it. Plain JSON, so that it can run anywhere. */
export interface Task {
  run: Omit<RunVariables, 'node'>;
  reader: NodeSpec;
  /** A slice, a span of changes, the documents with certain keys, their deletion, or stored ones. BSON is base64. */
  input:
    | Omit<ReadRequest, keyof Selection>
    | (Span & Pick<ReadRequest, 'batchLimit'>)
    | { keys: string[] }
    | { deleted: string[] }
    | { documents: string[] };
  selection: Selection;
  collect: CollectRequest;
  deletes: Deletes | undefined;
  guarded?: GuardedPaths;
  /** Each comes after its inputs. */
  steps: StepNode[];
  writers: WriterNode[];
  /** Whether a destination may lack any of these rows, whatever a step's state says. */
  owesAll: boolean;
  rejectBudget: SinkContext['rejectBudget'];
  generation: number;
  throttled: boolean;
  seen: Seen;
  /** As the state has them, for an executor whose tasks outlive their coordinator. */
  ticket?: string;
  receipt?: Json;
}

export interface StepCounts {
  passed: number;
  filtered: number;
  failed: number;
}

/** `deleted` is how many of `written` were deletions. */
export type WriterCounts = Omit<Counts, 'bytes'> & { deleted: number };

/** Milliseconds that a task's writing side spent waiting for the reader, in steps, encoding, and waiting for the server. */
export interface Times {
  reader: number;
  steps: number;
  encoder: number;
  writer: number;
}

/** With a `receipt` of the executor's, which is saved together with the position. */
export type Progress = Collected & { receipt?: Json };

/** What travels back from a task, as plain JSON. All of it has been acknowledged. */
export interface Report {
  collected: Progress[];
  /** How many of the rows written were deletions. */
  deleted: number;
  /** What the nodes set in their private areas for these batches. */
  areas: PluginStateEntry[];
  /** By node. */
  steps: Record<string, StepCounts>;
  writers: Record<string, WriterCounts>;
  converted: Record<string, number>;
  warnings: string[];
  times: Times;
}

/** A task's line to the coordinator. */
export interface TaskLink {
  report(report: Report): void;
  /** Has the coordinator change a writer's destination, and returns the new layout. */
  revise(writer: string, change: Json): Promise<Json>;
  /** Resolves when the job's speed limit allows this much more. */
  admit(records: number, bytes: number): Promise<void>;
  /** Reads a private area, as all earlier reports have left it. */
  recall(node: string, keys: readonly string[]): Promise<PluginStateEntry[]>;
  /** Saves at once what the nodes set while they opened. */
  save(entries: PluginStateEntry[]): Promise<void>;
  /** Gives a value of the shared area. With `swap`, replaces it if it is `from`. */
  exchange(key: string, swap?: { from: Maybe; to: Maybe }): Promise<Maybe>;
}

/** Where tasks run. */
export interface Executor {
  /**
   * Resolves true once the whole input is acknowledged. After `stop`, the task finishes the batch in flight and
   * resolves false. Either way, and before it rejects, all its reports have been delivered. Without a stop,
   * false asks to be run again at once, from the position last reported.
   */
  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean>;
  /** Awaited for a stream that has passed its checks, before anything is changed. */
  enlist?(inspection: Inspection): Promise<void>;
  /** Announces documents that are about to be read. */
  expect?(documents: number): void;
  close(): Promise<void>;
}
