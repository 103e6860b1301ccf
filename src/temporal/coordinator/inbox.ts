import type { Report } from '../../engine/task/protocol.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Reject } from '../../plugin/state/collector.js';
import { addAmounts, type Event, type Heartbeat, NO_TOTALS, type Totals } from '../protocol.js';

/** How much of one attempt the state has counted. It is saved with the position that it belongs to. */
export type AckOffset = Pick<Totals, 'batches' | 'notes' | 'amounts'> & { generation: number };

/** Turns a worker's heartbeats back into reports. Heartbeats may be missed or seen twice, but each batch is reported once. */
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
  receive(heartbeat: Pick<Heartbeat, 'firstEvent' | 'events' | 'totals'> | undefined): boolean {
    this.hasGap ||= heartbeat !== undefined && heartbeat.firstEvent > this.receivedEvents;
    if (!heartbeat || this.hasGap) return false;
    this.waiting.push(...heartbeat.events.slice(this.receivedEvents - heartbeat.firstEvent));
    const { reported } = this;
    if (!heartbeat.totals || heartbeat.totals.batches <= reported.batches) return false;

    const { position, highest, ...totals } = heartbeat.totals;
    const { counts, ...amounts } = addAmounts(totals.amounts, reported.amounts, -1);
    const { warnings, ...outcomes } = groupEvents(this.waiting.splice(0, totals.notes - reported.notes));
    this.reported = { ...totals, generation: reported.generation };
    const progress = [
      { position, highest, counts, ...outcomes, ackOffset: this.reported as unknown as Json },
    ];
    this.report({ ...amounts, progress, warnings, pluginState: [] });
    return true;
  }
}

/** If one key has several events, the latest wins. */
function groupEvents(events: Event[]): { rejects: Reject[]; resolved: string[]; warnings: string[] } {
  const rejects = new Map<string, Reject>();
  const resolved: string[] = [];
  const warnings: string[] = [];
  for (const event of events) {
    if ('warning' in event) warnings.push(event.warning);
    else if ('reject' in event) {
      const reason = `${event.reject.summary}. A worker sends no values, so run \`sync rejects retry\` to get the document and the full reason.`;
      rejects.set(event.reject.key, { ...event.reject, reason, document: '' });
    } else {
      rejects.delete(event.resolved);
      resolved.push(event.resolved);
    }
  }
  return { rejects: [...rejects.values()], resolved, warnings };
}
