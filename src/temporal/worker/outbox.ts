import { publicParts } from '../../engine/runtime/reject-format.js';
import type { Report } from '../../engine/task/protocol.js';
import type { Redact } from '../../job/secrets/redact.js';
import { highestOf } from '../../plugin/cursor.js';
import { truncate } from '../../plugin/helpers/text.js';
import { jsonBytes, PAYLOAD_BYTES } from '../chunked-payload.js';
import { addAmounts, type Event, type Heartbeat, NO_TOTALS, type Totals } from '../protocol.js';

const MAX_TEXT_LENGTH = 1000;

/** Turns a task's reports into heartbeats of a bounded size. The coordinator's `Inbox` turns them back. */
export class Outbox {
  /** The events that the coordinator has not acknowledged. The first has the number `firstEvent`. */
  private readonly events: { event: Event; bytes: number }[] = [];
  private firstEvent = 0;
  private bytes = 0;
  /** The totals that were last sent, and then those whose events have not yet fitted into a heartbeat. */
  private totals: Totals[] = [NO_TOTALS];
  private readonly warnings = new Set<string>();

  constructor(private readonly capacity = PAYLOAD_BYTES) {}

  /** Whether the events no longer fit into one heartbeat. */
  get isFull(): boolean {
    return this.bytes > this.capacity;
  }

  add({ progress, warnings, deleted, steps, writers, converted, times }: Report, redact: Redact): void {
    const clean = (text: string): string => truncate(redact(text), MAX_TEXT_LENGTH);
    const last = this.totals.at(-1)!;
    let { position, highest } = last;
    let amounts = addAmounts(last.amounts, { deleted, steps, writers, converted, times });
    for (const each of progress) {
      position = each.position ?? position;
      highest = highestOf(highest, each.highest);
      amounts = addAmounts(amounts, { counts: each.counts });
      for (const resolved of each.resolved) this.push({ resolved });
      for (const reject of each.rejects) {
        const { field, summary } = publicParts(reject);
        this.push({ reject: { key: reject.key, digest: reject.digest, field, summary: clean(summary) } });
      }
    }
    for (const warning of warnings) {
      if (!this.warnings.has(warning)) this.push({ warning: clean(warning) });
      this.warnings.add(warning);
    }

    const notes = this.firstEvent + this.events.length;
    // Without new events, the new totals can be sent whenever the last could, so they replace them.
    if (notes === last.notes) this.totals.pop();
    this.totals.push({ batches: last.batches + 1, notes, amounts, position, highest });
  }

  /** Forgets the first `count` events of the attempt. */
  acknowledge(count: number): void {
    for (const { bytes } of this.events.splice(0, Math.max(0, count - this.firstEvent))) this.bytes -= bytes;
    this.firstEvent = Math.max(this.firstEvent, count);
  }

  heartbeat(): Omit<Heartbeat, 'worker' | 'calls'> {
    const { firstEvent, capacity } = this;
    const events: Event[] = [];
    let size = 0;
    for (const { event, bytes } of this.events) {
      size += bytes;
      if (size > capacity && events.length > 0) break;
      events.push(event);
    }
    const end = firstEvent + events.length;
    this.totals = this.totals.slice(this.totals.findLastIndex(({ notes }) => notes <= end));
    return { firstEvent, events, needsAck: this.bytes > capacity / 2, totals: this.totals[0]! };
  }

  private push(event: Event): void {
    const bytes = jsonBytes(event);
    this.events.push({ event, bytes });
    this.bytes += bytes;
  }
}
