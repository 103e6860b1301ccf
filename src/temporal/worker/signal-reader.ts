import type { Context } from '@temporalio/activity';
import { pauseFor } from '../../engine/runtime/abort.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration } from '../../plugin/helpers/text.js';
import { unpack } from '../chunked-payload.js';
import type { Parcel } from '../protocol.js';

const POLL = 200;
const QUERY_TIMEOUT = 5000;
/** Without a coordinator, a task that needs one gives up its worker after this many milliseconds. */
const PATIENCE = 120_000;

/** An activity's way to the letters that the coordinator leaves in its workflow. Reading adds nothing to history. */
export class Mailbox {
  constructor(
    private readonly context: Context,
    private readonly stop: AbortSignal,
  ) {}

  /** Undefined if there is none, and also if the server does not answer. */
  async read<Value>(name: string): Promise<Value | undefined> {
    const { client, info } = this.context;
    const { workflowId, runId } = info.workflowExecution!;
    const query = (): Promise<Value | null> =>
      client.workflow.getHandle(workflowId, runId).query<Value | null, [string]>('read', name);
    return (await client.withDeadline(Date.now() + QUERY_TIMEOUT, query).catch(() => null)) ?? undefined;
  }

  /** Waits for a letter that passes `test`. */
  async receive<Value>(name: string, test: (value: Value) => boolean = () => true): Promise<Value> {
    for (const deadline = performance.now() + PATIENCE; performance.now() < deadline;) {
      const value = await this.read<Value>(name);
      if (value !== undefined && test(value)) return value;
      await pauseFor(POLL, this.stop);
    }
    throw new SyncError('transient', `The coordinator gave no answer for ${formatDuration(PATIENCE)}.`);
  }

  unpack<Value>(parcel: Parcel<Value>): Promise<Value> {
    return unpack(parcel, (name) => this.receive<string>(name));
  }
}
