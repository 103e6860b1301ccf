import { publicParts } from '../../engine/runtime/reject-format.js';
import type { Report } from '../../engine/task/protocol.js';
import type { Redact } from '../../job/secrets/redact.js';
import { highestOf } from '../../plugin/cursor.js';
import { truncate } from '../../plugin/helpers/text.js';
import { addAmounts, NO_TALLY } from '../amounts.js';
import { PAYLOAD_BYTES, sizeOf } from '../chunked-payload.js';
import type { Beat, Note, Tally } from '../protocol.js';

const MOST_TEXT = 1000;

/** A worker's side of the reports: it turns them into heartbeats of a bounded size. `Inbox` turns them back. */
export class Outbox {
  /** Those that the coordinator has not taken, from the one numbered `from`. */
  private readonly notes: { note: Note; bytes: number }[] = [];
  private from = 0;
  private bytes = 0;
  /** The one last sent, and those that wait for room for their notes. */
  private tallies: Tally[] = [NO_TALLY];
  private readonly warnings = new Set<string>();

  constructor(private readonly room = PAYLOAD_BYTES) {}

  /** Whether one heartbeat cannot hold all that there is to tell. */
  get isFull(): boolean {
    return this.bytes > this.room;
  }

  add({ progress, warnings, deleted, steps, writers, converted, times }: Report, redact: Redact): void {
    const told = (text: string): string => truncate(redact(text), MOST_TEXT);
    const last = this.tallies.at(-1)!;
    const { counts: none } = NO_TALLY.amounts;
    let { position, highest } = last;
    let amounts = addAmounts(last.amounts, { counts: none, deleted, steps, writers, converted, times });
    for (const each of progress) {
      position = each.position ?? position;
      highest = highestOf(highest, each.highest);
      amounts = addAmounts(amounts, { ...NO_TALLY.amounts, counts: each.counts });
      for (const resolved of each.resolved) this.push({ resolved });
      for (const reject of each.rejects) {
        const { key, digest } = reject;
        const { field, summary } = publicParts(reject);
        this.push({ reject: { key, digest, field, summary: told(summary) } });
      }
    }
    for (const warning of warnings) {
      if (!this.warnings.has(warning)) this.push({ warning: told(warning) });
      this.warnings.add(warning);
    }

    const notes = this.from + this.notes.length;
    if (notes === last.notes) this.tallies.pop();
    this.tallies.push({ batches: last.batches + 1, notes, amounts, position, highest });
  }

  /** Forgets the notes before the one numbered `taken`. */
  drop(taken: number): void {
    for (const { bytes } of this.notes.splice(0, Math.max(0, taken - this.from))) this.bytes -= bytes;
    this.from = Math.max(this.from, taken);
  }

  beat(): Pick<Beat, 'from' | 'notes' | 'isCrowded' | 'tally'> {
    const notes: Note[] = [];
    let size = 0;
    for (const { note, bytes } of this.notes) {
      if ((size += bytes) > this.room && notes.length > 0) break;
      notes.push(note);
    }
    const end = this.from + notes.length;
    this.tallies = this.tallies.slice(this.tallies.findLastIndex((tally) => tally.notes <= end));
    return { from: this.from, notes, isCrowded: this.bytes > this.room / 2, tally: this.tallies[0]! };
  }

  private push(note: Note): void {
    const bytes = sizeOf(note);
    this.notes.push({ note, bytes });
    this.bytes += bytes;
  }
}
