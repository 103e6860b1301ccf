import { fromPlain } from '../../engine/executors/threads/messages.js';
import type { LinkedAbortController } from '../../engine/runtime/abort.js';
import { describeProblem } from '../../engine/runtime/reject-format.js';
import { Throttle } from '../../engine/runtime/throttle.js';
import type { Report, TaskLink } from '../../engine/task/protocol.js';
import type { Redact } from '../../job/secrets/redact.js';
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { sizeOf } from '../chunked-payload.js';
import { canTravel } from '../keys.js';
import { type Answer, answerTo, type Beat, type Order, PARTS, TAKEN } from '../protocol.js';
import { LOCALLY } from '../server.js';
import { Outbox } from './outbox.js';
import type { Mailbox } from './signal-reader.js';

/** With the notes, a heartbeat stays under Temporal's 2 MB. */
const MAX_POSITION_BYTES = 256 * 1024;
const MAX_CALL_BYTES = 1024 * 1024;
const PACE_INTERVAL = 1000;

function unavailable(): Promise<never> {
  const message = 'A node uses `state` or `shared`, which a task on a worker does not have.';
  return Promise.reject(new SyncError('permanent', message, { fix: LOCALLY }));
}

function tooLarge(what: string): SyncError {
  return new SyncError('permanent', `${what} is too large for a heartbeat.`, { fix: LOCALLY });
}

/** A task's link on a worker. It speaks in heartbeats, and listens to the mailbox. */
export class WorkerLink implements TaskLink {
  /** Why the task had to be halted. Nothing is reported from then on. */
  failure: SyncError | undefined;
  readonly getState = unavailable;
  readonly saveState = unavailable;
  readonly compareAndSwap = unavailable;
  private readonly outbox = new Outbox();
  private readonly limiter: Throttle;
  private readonly calls = new Set<Beat['calls'][number]>();
  private lastCall = 0;
  private pacedAt = performance.now();

  constructor(
    private readonly order: Order,
    private parts: number,
    private readonly mailbox: Mailbox,
    private readonly halt: LinkedAbortController,
    private readonly redact: Redact,
  ) {
    this.limiter = new Throttle(order.speed);
  }

  beat(): Omit<Beat, 'worker'> {
    return { ...this.outbox.beat(), calls: [...this.calls] };
  }

  report(report: Report): void {
    this.failure ??= this.objection(report);
    if (this.failure) this.halt.abort(this.failure);
    else this.outbox.add(report, this.redact);
  }

  async throttle(records: number, bytes: number): Promise<void> {
    await this.makeRoom();
    if (!this.limiter.isActive) return;
    if (performance.now() - this.pacedAt > PACE_INTERVAL) {
      this.pacedAt = performance.now();
      void this.mailbox.read<number>(PARTS).then((parts) => (this.parts = parts ?? this.parts));
    }
    await this.limiter.wait(records * this.parts, bytes * this.parts, this.halt.signal);
  }

  async revise(writer: string, change: Json): Promise<Json> {
    const call = { id: ++this.lastCall, writer, change };
    if (sizeOf([...this.calls, call]) > MAX_CALL_BYTES) throw tooLarge('The list of new fields');
    this.calls.add(call);
    try {
      const answer = await this.mailbox.unpack(await this.mailbox.receive<Answer>(answerTo(call.id)));
      if ('error' in answer) throw fromPlain(answer.error);
      return answer.layout;
    } finally {
      this.calls.delete(call);
    }
  }

  /** Resolves once one heartbeat can hold all that the coordinator has not taken. */
  async makeRoom(): Promise<void> {
    const { outbox, mailbox } = this;
    while (outbox.isFull) {
      const { from } = outbox.beat();
      outbox.drop(await mailbox.receive<number>(TAKEN, (taken) => taken > from));
    }
  }

  private objection({ progress }: Report): SyncError | undefined {
    if (progress.some(({ position, highest }) => sizeOf([position, highest]) > MAX_POSITION_BYTES))
      return tooLarge("The reader's position");
    const stranded = progress
      .flatMap(({ rejects }) => rejects)
      .find(({ key, digest }) => digest === '' || !canTravel(key, this.order.task));
    if (!stranded) return undefined;
    return new SyncError(
      'permanent',
      `A row that has no key to find it by was rejected: ${describeProblem(stranded)}.`,
      {
        fix: 'No row passes through Temporal, so it cannot be kept. Correct it, or run without --temporal.',
      },
    );
  }
}
