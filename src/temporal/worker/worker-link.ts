import type { LinkedAbortController } from '../../engine/runtime/abort.js';
import { fromPlain } from '../../engine/runtime/plain-error.js';
import { describeProblem } from '../../state/store/reject-format.js';
import { Throttle } from '../../engine/runtime/throttle.js';
import type { Report, Task, TaskLink } from '../../engine/task/protocol.js';
import type { Redact } from '../../job/secrets/redact.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { jsonBytes } from '../chunked-payload.js';
import { Outbox } from '../progress.js';
import {
  ACK_SIGNAL,
  type Answer,
  answerSignal,
  type Heartbeat,
  PARTS_SIGNAL,
  type ReviseCall,
  type TaskRequest,
} from '../protocol.js';
import { canSendKey } from '../secrets.js';
import { RUN_LOCALLY } from '../server.js';
import type { SignalReader } from './signal-reader.js';

/** These two limits and the `Outbox`'s keep a heartbeat under Temporal's 2 MB. */
const MAX_POSITION_BYTES = 256 * 1024;
const MAX_CALL_BYTES = 1024 * 1024;
/** Milliseconds between two queries for the task's share of the speed limit. */
const PARTS_INTERVAL = 1000;

function rejectStateAccess(): Promise<never> {
  const message = 'A node uses `state` or `shared`, which a task on a worker does not have.';
  return Promise.reject(new SyncError('permanent', message, { fix: RUN_LOCALLY }));
}

function tooLarge(what: string): SyncError {
  return new SyncError('permanent', `${what} is too large for a heartbeat.`, { fix: RUN_LOCALLY });
}

/** The error for a report that cannot pass through Temporal, if it is one. */
function checkReport({ progress }: Report, task: Task): SyncError | undefined {
  if (progress.some(({ position, highest }) => jsonBytes([position, highest]) > MAX_POSITION_BYTES))
    return tooLarge("The reader's position");
  const keyless = progress
    .flatMap(({ rejects }) => rejects)
    .find(({ key, digest }) => digest === '' || !canSendKey(key, task));
  if (!keyless) return undefined;
  const message = `A row that has no key to find it by was rejected: ${describeProblem(keyless)}.`;
  const fix = 'No row passes through Temporal, so it cannot be kept. Correct it, or run without --temporal.';
  return new SyncError('permanent', message, { fix });
}

/** A task's link on a worker. It sends in heartbeats, and receives in signals. */
export class WorkerLink implements TaskLink {
  /** Why the link has aborted the task. Nothing is reported from then on. */
  failure: SyncError | undefined;
  /** The coordinator has waited for this before it started the task, since the task may outlive it. */
  readonly beforeRows = (): Promise<void> => Promise.resolve();
  readonly getState = rejectStateAccess;
  readonly saveState = rejectStateAccess;
  readonly compareAndSwap = rejectStateAccess;
  private readonly outbox = new Outbox();
  private readonly limiter: Throttle;
  private readonly calls = new Set<ReviseCall>();
  private lastCallId = 0;
  private partsReadAt = performance.now();

  constructor(
    private readonly request: TaskRequest,
    private parts: number,
    private readonly signals: SignalReader,
    private readonly abort: LinkedAbortController,
    private readonly redact: Redact,
  ) {
    this.limiter = new Throttle(request.speed);
  }

  heartbeat(): Omit<Heartbeat, 'worker'> {
    return { ...this.outbox.heartbeat(), calls: [...this.calls] };
  }

  report(report: Report): void {
    this.failure ??= checkReport(report, this.request.task);
    if (this.failure) this.abort.abort(this.failure);
    else this.outbox.add(report, this.redact);
  }

  async throttle(records: number, bytes: number): Promise<void> {
    await this.waitForRoom();
    if (!this.limiter.isActive) return;
    if (performance.now() - this.partsReadAt > PARTS_INTERVAL) {
      this.partsReadAt = performance.now();
      void this.signals.read<number>(PARTS_SIGNAL).then((parts) => (this.parts = parts ?? this.parts));
    }
    await this.limiter.wait(records * this.parts, bytes * this.parts, this.abort.signal);
  }

  async revise(writer: string, change: Json): Promise<Json> {
    const call = { id: ++this.lastCallId, writer, change };
    if (jsonBytes([...this.calls, call]) > MAX_CALL_BYTES) throw tooLarge('The list of new fields');
    this.calls.add(call);
    try {
      const answer = await this.signals.unpack(await this.signals.receive<Answer>(answerSignal(call.id)));
      if ('error' in answer) throw fromPlain(answer.error);
      return answer.layout;
    } finally {
      this.calls.delete(call);
    }
  }

  /** Resolves once one heartbeat can hold all the events that the coordinator has not acknowledged. */
  async waitForRoom(): Promise<void> {
    const { outbox, signals } = this;
    while (outbox.isFull) {
      const { firstEvent } = outbox.heartbeat();
      outbox.acknowledge(await signals.receive<number>(ACK_SIGNAL, (count) => count > firstEvent));
    }
  }
}
