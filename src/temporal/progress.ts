// How a task's reports travel from a worker to its coordinator. Temporal keeps only the latest heartbeat, so each one
// holds the running totals, and all events that the coordinator has not acknowledged. The coordinator may therefore
// miss any heartbeat, or see it twice. The worker's `Outbox` fills the heartbeats, and the coordinator's `Inbox` turns
// them back into reports. After a change to what a heartbeat holds, raise `PROTOCOL` in `server.ts`.
import { publicParts } from '../state/store/reject-format.js';
import { noTimes } from '../engine/runtime/result.js';
import type { Report, ReportedOverflow } from '../engine/task/protocol.js';
import type { Redact } from '../job/secrets/redact.js';
import { type CursorValue, highestOf } from '../plugin/cursor.js';
import type { Json } from '../plugin/helpers/json.js';
import { truncate } from '../plugin/helpers/text.js';
import { type Counts, noCounts, type Reject } from '../plugin/state/collector.js';
import { jsonBytes, PAYLOAD_BYTES } from './chunked-payload.js';

/** The parts of a report that cannot be added up. A reject has no document and no reason, as Temporal would keep their values. */
type Event =
  | { reject: Pick<Reject, 'key' | 'digest' | 'field'> & { summary: string } }
  | { resolved: string }
  | { warning: string }
  | { overflow: string; key: string };

type Amounts = Pick<Report, 'deleted' | 'steps' | 'writers' | 'converted' | 'times'> & {
  counts: Counts;
  /** By `overflowId`. The example key of each is an event, which is sent once. */
  overflows: Record<string, number>;
};

const overflowId = ({ writer, column }: ReportedOverflow): string => JSON.stringify([writer, column]);

/** The sum of an attempt's reports, up to the end of one batch. An `AckOffset` saves the first three keys in the state. */
interface Totals {
  batches: number;
  /** How many events those batches had. */
  notes: number;
  amounts: Amounts;
  position?: Json;
  highest?: CursorValue;
}

/** How much of one attempt the state has counted. It is saved with the position that it belongs to. */
export type AckOffset = Pick<Totals, 'batches' | 'notes' | 'amounts'> & { generation: number };

/** What one heartbeat says of the attempt's progress. */
export interface HeartbeatProgress {
  /** The number of the first of `events`, counted over the whole attempt. */
  firstEvent: number;
  events: Event[];
  /** Set when the worker needs an `ACK_SIGNAL` to make room for more events. */
  needsAck: boolean;
  /** The latest totals whose events are all in this heartbeat or an earlier one. */
  totals?: Totals;
}

const MAX_TEXT_LENGTH = 1000;

export const NO_TOTALS: Totals = {
  batches: 0,
  notes: 0,
  amounts: {
    counts: noCounts(),
    deleted: 0,
    steps: {},
    writers: {},
    converted: {},
    overflows: {},
    times: noTimes(),
  },
};

/** Returns `a + sign * b` for each number in the two, at any depth. */
function addAmounts<Tree extends object>(a: Tree, b: Partial<Tree>, sign: 1 | -1 = 1): Tree {
  const sums = new Map<string, unknown>(Object.entries(a));
  for (const [name, amount] of Object.entries(b as Record<string, number | object>)) {
    if (typeof amount === 'number') sums.set(name, Number(sums.get(name) ?? 0) + sign * amount);
    else sums.set(name, addAmounts(sums.get(name) ?? {}, amount, sign));
  }
  return Object.fromEntries(sums) as Tree;
}

/** Turns a task's reports into heartbeats of a bounded size. */
export class Outbox {
  /** The events that the coordinator has not acknowledged. The first has the number `firstEvent`. */
  private readonly events: { event: Event; bytes: number }[] = [];
  private firstEvent = 0;
  private bytes = 0;
  /** The totals that were last sent, and then those whose events have not yet fitted into a heartbeat. */
  private totals: Totals[] = [NO_TOTALS];
  private readonly warnings = new Set<string>();
  /** The overflows whose example key is among the events. */
  private readonly examples = new Set<string>();

  constructor(private readonly capacity = PAYLOAD_BYTES) {}

  /** Whether the events no longer fit into one heartbeat. */
  get isFull(): boolean {
    return this.bytes > this.capacity;
  }

  add(
    { progress, warnings, deleted, steps, writers, converted, overflows, times }: Report,
    redact: Redact,
  ): void {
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
    for (const each of overflows) {
      const overflow = overflowId(each);
      amounts = addAmounts(amounts, { overflows: { [overflow]: each.count } });
      if (each.key === undefined || this.examples.has(overflow)) continue;
      this.examples.add(overflow);
      this.push({ overflow, key: each.key });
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

  heartbeat(): HeartbeatProgress {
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

/** Turns a worker's heartbeats back into reports. It reports each batch once. */
export class Inbox {
  /** Set once some events are known to be lost: another coordinator acknowledged them, and did not save them. */
  hasGap = false;
  private reported: AckOffset;
  /** The events that are not yet reported, because the totals of their batch have not arrived. */
  private readonly waiting: Event[] = [];

  constructor(
    generation: number,
    ackOffset: AckOffset | undefined,
    private readonly report: (report: Report) => void,
  ) {
    this.reported = ackOffset?.generation === generation ? ackOffset : { ...NO_TOTALS, generation };
  }

  /** The worker may forget this many events. */
  get receivedEvents(): number {
    return this.reported.notes + this.waiting.length;
  }

  /** Returns whether the heartbeat led to a report. */
  receive(heartbeat: HeartbeatProgress | undefined): boolean {
    this.hasGap ||= heartbeat !== undefined && heartbeat.firstEvent > this.receivedEvents;
    if (!heartbeat || this.hasGap) return false;
    this.waiting.push(...heartbeat.events.slice(this.receivedEvents - heartbeat.firstEvent));
    const { reported } = this;
    if (!heartbeat.totals || heartbeat.totals.batches <= reported.batches) return false;

    const { position, highest, ...totals } = heartbeat.totals;
    const { counts, overflows: counted, ...amounts } = addAmounts(totals.amounts, reported.amounts, -1);
    const { warnings, examples, ...outcomes } = groupEvents(
      this.waiting.splice(0, totals.notes - reported.notes),
    );
    this.reported = { ...totals, generation: reported.generation };
    const progress = [
      { position, highest, counts, ...outcomes, ackOffset: this.reported as unknown as Json },
    ];
    const overflows = Object.entries(counted).flatMap(([id, count]) => {
      const [writer, column] = JSON.parse(id) as [string, string];
      return count > 0 ? { writer, column, count, key: examples.get(id) } : [];
    });
    this.report({ ...amounts, progress, overflows, warnings, pluginState: [] });
    return true;
  }
}

/** If one key has several events, the latest wins. */
function groupEvents(events: Event[]): {
  rejects: Reject[];
  resolved: string[];
  warnings: string[];
  examples: Map<string, string>;
} {
  const rejects = new Map<string, Reject>();
  const resolved: string[] = [];
  const warnings: string[] = [];
  const examples = new Map<string, string>();
  for (const event of events) {
    if ('warning' in event) warnings.push(event.warning);
    else if ('overflow' in event) examples.set(event.overflow, event.key);
    else if ('reject' in event) {
      const reason = `${event.reject.summary}. A worker sends no values, so run \`sync rejects retry\` to get the document and the full reason.`;
      rejects.set(event.reject.key, { ...event.reject, reason, document: '' });
    } else {
      rejects.delete(event.resolved);
      resolved.push(event.resolved);
    }
  }
  return { rejects: [...rejects.values()], resolved, warnings, examples };
}
