import type { Report } from '../../engine/task/protocol.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Reject } from '../../plugin/state/collector.js';
import { addAmounts, NO_TALLY } from '../amounts.js';
import type { Beat, Note, RejectNote, Tally } from '../protocol.js';

/** How much of one attempt the state has counted. It is saved with the position that it belongs to. */
export type AckOffset = Pick<Tally, 'batches' | 'notes' | 'amounts'> & { generation: number };

/** The coordinator's side of the reports. Heartbeats may be missed or seen twice, and each batch is reported once. */
export class Inbox {
  /** Set once it is known that notes went to another coordinator, which did not save them. */
  hasGap = false;
  private seen: AckOffset;
  /** The notes after those seen, which wait for the tally of their batch. */
  private readonly held: Note[] = [];

  constructor(
    generation: number,
    ackOffset: AckOffset | undefined,
    private readonly report: (report: Report) => void,
  ) {
    this.seen = ackOffset?.generation === generation ? ackOffset : { ...NO_TALLY, generation };
  }

  /** How many notes the worker may forget. */
  get taken(): number {
    return this.seen.notes + this.held.length;
  }

  /** Returns whether that gave a report. */
  take(beat: Pick<Beat, 'from' | 'notes' | 'tally'> | undefined): boolean {
    this.hasGap ||= beat !== undefined && beat.from > this.taken;
    if (!beat || this.hasGap) return false;
    this.held.push(...beat.notes.slice(this.taken - beat.from));
    const { seen } = this;
    if (!beat.tally || beat.tally.batches <= seen.batches) return false;

    const { position, highest, ...totals } = beat.tally;
    const { counts, ...amounts } = addAmounts(totals.amounts, seen.amounts, -1);
    const { warnings, ...outcomes } = sorted(this.held.splice(0, totals.notes - seen.notes));
    this.seen = { ...totals, generation: seen.generation };
    const ackOffset = this.seen as unknown as Json;
    const progress = [{ position, highest, counts, ...outcomes, ackOffset }];
    this.report({ ...amounts, progress, warnings, pluginState: [] });
    return true;
  }
}

function rejectOf(note: RejectNote): Reject {
  const reason = `${note.summary}. A worker sends no values, so run \`sync rejects retry\` to get the document and the full reason.`;
  return { ...note, reason, document: '' };
}

/** Of two outcomes for one key, the later stands. */
function sorted(notes: Note[]): { rejects: Reject[]; resolved: string[]; warnings: string[] } {
  const rejects = new Map<string, Reject>();
  const resolved: string[] = [];
  const warnings: string[] = [];
  for (const note of notes) {
    if ('warning' in note) warnings.push(note.warning);
    else if ('reject' in note) rejects.set(note.reject.key, rejectOf(note.reject));
    else {
      rejects.delete(note.resolved);
      resolved.push(note.resolved);
    }
  }
  return { rejects: [...rejects.values()], resolved, warnings };
}
