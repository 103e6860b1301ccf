import type { LimitFunction } from 'p-limit';
import type { Pipeline } from '../../job/job.js';
import type { Finding } from '../../plugin/errors.js';
import type { StreamState } from '../../state/schema.js';
import type { ConnectContext } from '../inspect/connect.js';
import type { Inspection, StreamCheck } from '../inspect/inspection.js';
import type { TaskRunner } from '../task/protocol.js';

/** Where a run's tasks are executed. The coordinator knows nothing else about that. */
export interface Executor extends TaskRunner {
  /** Bounds the tasks that run at once, over all streams. */
  readonly slots: LimitFunction;
  /** For how many tasks at once a stream is split. */
  channels(pipeline: Pipeline): number;
  /** The most tasks of one stream that may run at once. With `Infinity`, only `slots` bounds them. */
  taskLimit(pipeline: Pipeline): number;
  /** Announces documents that are about to be read. */
  expect(documents: number): void;
  /** Resolves once the executor can take tasks, and refuses if it cannot. `prepareStream` does this too. */
  waitUntilReady(): Promise<void>;
  /**
   * Called for a stream that has passed its checks, before anything is changed. Returns the stream's state, without the
   * execution ids of tasks that this executor will not attach to.
   */
  prepareStream(stream: Inspection): Promise<StreamState>;
  /** If tasks outlive their coordinator, a new id for the tasks of a plan. The plan is saved with it before they start. */
  newExecutionId(): string | undefined;
}

/** How a command gets its executor. */
export interface ExecutorProvider {
  /** Finds what keeps a stream from running on this executor. */
  checkStream?: StreamCheck;
  /** For `sync check`: finds what is wrong with the executor itself. */
  check?(context: ConnectContext): Promise<Finding[]>;
  open(context: ConnectContext): Promise<Executor>;
}
