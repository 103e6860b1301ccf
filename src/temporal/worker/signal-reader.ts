import type { Context } from '@temporalio/activity';
import { pauseFor } from '../../engine/runtime/abort.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration } from '../../plugin/helpers/text.js';
import { type ChunkedPayload, unpack } from '../chunked-payload.js';

const POLL_INTERVAL = 200;
const QUERY_TIMEOUT = 5000;
/** A task that waits this many milliseconds for its coordinator fails, which frees its worker. */
const RECEIVE_TIMEOUT = 120_000;

/** Lets an activity read the signals that its workflow has received. It uses queries, which add nothing to the history. */
export class SignalReader {
  constructor(
    private readonly context: Context,
    private readonly stop: AbortSignal,
  ) {}

  /** Resolves with null if there is no such signal, and also if the server does not answer. */
  read<Value>(name: string): Promise<Value | null> {
    const { client, info } = this.context;
    const { workflowId, runId } = info.workflowExecution!;
    const query = (): Promise<Value | null> =>
      client.workflow.getHandle(workflowId, runId).query('read', name);
    return client.withDeadline(Date.now() + QUERY_TIMEOUT, query).catch(() => null);
  }

  /** Waits for a signal whose value passes `test`. */
  async receive<Value>(name: string, test: (value: Value) => boolean = () => true): Promise<Value> {
    for (const deadline = performance.now() + RECEIVE_TIMEOUT; performance.now() < deadline;) {
      const value = await this.read<Value>(name);
      if (value !== null && test(value)) return value;
      await pauseFor(POLL_INTERVAL, this.stop);
    }
    throw new SyncError(
      'transient',
      `The coordinator gave no answer for ${formatDuration(RECEIVE_TIMEOUT)}.`,
    );
  }

  unpack<Value>(payload: ChunkedPayload<Value>): Promise<Value> {
    return unpack(payload, (name) => this.receive<string>(name));
  }
}
