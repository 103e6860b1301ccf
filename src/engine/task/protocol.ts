// What the coordinator and a task say to each other. All of it is plain JSON, so that a task can run anywhere.
import type { JobNode, NodeSpec } from '../../job/job.js';
import type { Deletes } from '../../job/schema.js';
import type { Span } from '../../plugin/changes.js';
import type { CursorType } from '../../plugin/cursor.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Endpoint, ReadRequest, Selection } from '../../plugin/reader.js';
import type { Shape } from '../../plugin/shape.js';
import type { CollectRequest } from '../../plugin/state/collector.js';
import type { PluginStateEntry } from '../../plugin/state/store.js';
import type { RunVariables } from '../../plugin/task.js';
import type { InspectRequest, SinkContext } from '../../plugin/writer.js';
import type { Progress } from '../../state/manager/checkpoint-manager.js';
import type { CursorSpec } from '../../state/schema.js';
import type { OptionalJson, Swap } from '../../state/store/shared-state.js';
import type { StepCounts, Times, WriterCounts } from '../runtime/result.js';
import type { GuardedPaths } from './spelling-guard.js';

/** How many batches one generation can number. A row's version is `generation * this + the batch's number`. */
export const BATCHES_PER_GENERATION = 1_000_000n;

/** A step or a writer, as a task gets it. */
export interface TaskNode extends Pick<JobNode, 'name' | 'spec' | 'inputs'> {
  /** Present if the node is stateful. What it sets in `scratch` state lasts for one batch, and is never saved. */
  pluginState?: 'saved' | 'scratch';
  /** The name under which its plugin state is kept. Default: `name`. */
  stateOwner?: string;
}

export interface StepNode extends TaskNode {
  shape: Shape;
  /** Whether the job gives it conditions that choose documents. */
  isFilter?: boolean;
}

export interface WriterNode extends TaskNode {
  layout: Json;
  /** Whether a document that is read, and that the steps keep from this writer, loses the row that it may have. */
  deletesFiltered?: boolean;
}

/** The part of a writer's `InspectRequest` that decides where a stream goes, besides the stream itself. */
export type Placement = Pick<
  InspectRequest,
  'reader' | 'label' | 'manyStreams' | 'manyReaders' | 'isIncremental' | 'cursor'
>;

/** What the task's nodes lead to on the coordinator. A task on another machine must find the same. */
export interface ExpectedEnvironment {
  source: Endpoint;
  canLookUp: boolean;
  /** By step. */
  versions: Record<string, string | undefined>;
  /** By writer. */
  destinations: Record<string, { endpoint: Endpoint; shape: Shape; placement: Placement }>;
}

/** Single documents: to look up by key, to delete by key, or to send as they were stored. Each is base64 of BSON. */
export type KeyInput = { keys: string[] } | { deleted: string[] } | { documents: string[] };

/** One slice of one reader, with all steps and writers after it. Its secrets are still variables. */
export interface Task {
  run: Omit<RunVariables, 'node'>;
  reader: NodeSpec;
  /** A slice of the stream, a span of its change stream, or single documents. */
  input: Omit<ReadRequest, keyof Selection> | (Span & Pick<ReadRequest, 'batchLimit'>) | KeyInput;
  selection: Selection;
  collect: CollectRequest;
  deletes: Deletes | undefined;
  guarded?: GuardedPaths;
  /** Present if a writer keeps a history. The cursor tells when each document has changed. */
  history?: { cursor?: { type: CursorType; spec: CursorSpec } };
  /** Whether a step hides the key. An error must then not name it. */
  hidesKey: boolean;
  /** Each step comes after its inputs. */
  steps: StepNode[];
  writers: WriterNode[];
  /** Whether a destination may lack any of these rows, so that a step must not drop one as already sent. */
  forceSend: boolean;
  rejectBudget: SinkContext['rejectBudget'];
  generation: number;
  throttled: boolean;
  environment: ExpectedEnvironment;
  /** These two come from the saved plan. They are for an executor whose tasks outlive their coordinator. */
  executionId?: string;
  ackOffset?: Json;
}

/** The values of one column that a writer has kept in another place. */
export interface ReportedOverflow {
  writer: string;
  column: string;
  count: number;
  /** The source's key of one of the documents, as base64 of BSON. Absent if it may not leave the task. */
  key?: string;
}

/** What a task sends back after a batch. Every writer has stored all that it covers. */
export interface Report {
  progress: Progress[];
  /** How many of the rows written were deletions. */
  deleted: number;
  /** What the nodes set while they handled these batches. */
  pluginState: PluginStateEntry[];
  /** By node. */
  steps: Record<string, StepCounts>;
  writers: Record<string, WriterCounts>;
  converted: Record<string, number>;
  overflows: ReportedOverflow[];
  warnings: string[];
  times: Times;
}

/** The calls that a task can make to its coordinator. */
export interface TaskLink {
  report(report: Report): void;
  /** Resolves when the task may write. A task that has nothing to write does not call it. */
  beforeRows(): Promise<void>;
  /** Has the coordinator change a writer's destination, and returns the new layout. */
  revise(writer: string, change: Json): Promise<Json>;
  /** Resolves when the job's speed limit allows this much more. */
  throttle(records: number, bytes: number): Promise<void>;
  /** Reads a node's plugin state, as all earlier reports have left it. */
  getState(owner: string, keys: readonly string[]): Promise<PluginStateEntry[]>;
  /** Saves at once what the nodes set while they opened. */
  saveState(entries: PluginStateEntry[]): Promise<void>;
  /** Returns a value of the shared state. With `swap`, it also replaces the value if that is `swap.from`. */
  compareAndSwap(key: string, swap?: Swap): Promise<OptionalJson>;
}

/** Something that runs tasks: this thread, another thread, or other machines. */
export interface TaskRunner {
  /**
   * Resolves true once the whole input is acknowledged. After `stop`, the task finishes the batch in flight and
   * resolves false. False without a stop asks the caller to run the task again, from the position last reported.
   * All reports are delivered before it resolves or rejects.
   */
  run(task: Task, link: TaskLink, stop: AbortSignal): Promise<boolean>;
  /** May be called more than once. */
  close(): Promise<void>;
}
