import {
  defaultPayloadConverter,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { toPlain } from '../../engine/executors/threads/messages.js';
import { SyncError } from '../../plugin/errors.js';
import type { Beat, Ending, Letters, Start } from '../protocol.js';
import type { tidemarkTask } from '../worker/workflow.js';
import type { WorkerPool } from './worker-pool.js';

const WORKFLOW = 'tidemarkTask';
/** Milliseconds that a cancelled workflow is given to close, if no worker has been seen to have its task. */
const UNSTARTED_PATIENCE = 2000;

/** What a workflow's memo tells a coordinator that finds it. */
export type Memo = {
  /** Stands for the work that it does. */
  work: string;
  generation: number;
  /** Stands for the progress that it started from. */
  after: string;
  /** Stand for the tables that it writes. */
  destinations: string[];
};

export interface Status {
  memo: Partial<Memo>;
  isOpen: boolean;
  /** Whether a worker has its task now. */
  isRunning: boolean;
  beat?: Beat;
}

/** The newest workflow with one id, unless `runId` names one. Only the holder of a job's lock starts one with its ids. */
export class Execution {
  private readonly handle: WorkflowHandle<typeof tidemarkTask>;
  private hasRun = false;

  constructor(
    private readonly pool: WorkerPool,
    readonly id: string,
    runId?: string,
  ) {
    this.handle = pool.client.workflow.getHandle(id, runId);
  }

  /** Resolves false if the id is taken: by an open workflow, or unless `again` by any. */
  start(start: Start, memo: Memo, again: boolean): Promise<boolean> {
    const { client, server } = this.pool;
    this.hasRun = false;
    return this.ask(WorkflowExecutionAlreadyStartedError, false, async () => {
      await client.workflow.start(WORKFLOW, {
        workflowId: this.id,
        taskQueue: server.taskQueue,
        args: [start],
        memo,
        workflowIdReusePolicy: again ? 'ALLOW_DUPLICATE' : 'REJECT_DUPLICATE',
        // How long a dead worker can hold up the workflow's own code.
        workflowTaskTimeout: Math.min(server.timeout, 10_000),
      });
      return true;
    });
  }

  look(): Promise<Status> {
    return this.ask<Status>(
      WorkflowNotFoundError,
      { memo: {}, isOpen: false, isRunning: false },
      async () => {
        const { memo = {}, status, raw } = await this.handle.describe();
        const [activity] = raw.pendingActivities ?? [];
        const [details] = activity?.heartbeatDetails?.payloads ?? [];
        const isRunning = Boolean(activity?.lastStartedTime);
        this.hasRun ||= isRunning;
        const beat = details && defaultPayloadConverter.fromPayload<Beat>(details);
        return { memo, isOpen: status.name === 'RUNNING', isRunning, beat };
      },
    );
  }

  /** Does nothing to a closed workflow. */
  post(letters: Letters): Promise<void> {
    return this.ask(WorkflowNotFoundError, undefined, () => this.handle.signal('post', letters));
  }

  /** Waits for the workflow to close. */
  ending(until?: AbortSignal): Promise<Ending> {
    const result = (): Promise<Ending> =>
      this.handle.result().catch((error: unknown) => {
        if (!(error instanceof WorkflowFailedError || error instanceof WorkflowNotFoundError)) throw error;
        const message = `The workflow ${this.id} was ended from outside, or Temporal has lost it.`;
        return { error: toPlain(new SyncError('transient', message)) };
      });
    return this.pool.ask(result, until);
  }

  /** Has the worker stop after its batch in flight. A workflow that does not close by that is terminated. */
  async withdraw(): Promise<Ending> {
    await this.ask(WorkflowNotFoundError, undefined, () => this.handle.cancel());
    const within = (milliseconds: number): Promise<Ending | undefined> =>
      this.ending(AbortSignal.timeout(milliseconds)).catch(() => undefined);
    const soon = await within(UNSTARTED_PATIENCE);
    if (soon) return soon;
    const { beat } = await this.look();
    const late = this.hasRun ? await within(this.pool.server.timeout) : undefined;
    if (late) return late;
    await this.ask(WorkflowNotFoundError, undefined, () => this.handle.terminate('No worker answered.'));
    return { beat };
  }

  /** Gives `instead` for an error of the `expected` class. */
  private ask<Result>(
    expected: new (...args: never[]) => Error,
    instead: Result,
    request: () => Promise<unknown>,
  ): Promise<Result> {
    return this.pool.ask(() =>
      (request() as Promise<Result>).catch((error: unknown) => {
        if (error instanceof expected) return instead;
        throw error;
      }),
    );
  }
}
