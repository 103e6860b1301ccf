import type { RejectedRow } from '../../plugin/state/collector.js';
import { formatDiagnosis } from '../../plugin/safety/diagnosis.js';
import type { Rejection } from '../../plugin/writer.js';
import type { WriterCounts } from './protocol.js';
import type { TracedBatch } from './steps.js';

/** Of several fates of one row, the greatest stands. */
const FATE = { filtered: 0, unchanged: 1, deleted: 2, written: 3, rejected: 4 } as const;

/** What became of each row of a batch as read, at one writer or at all of them. */
export class RowOutcomes {
  private readonly fates: Uint8Array;
  private readonly reasons = new Map<number, RejectedRow>();

  constructor(rows: number) {
    this.fates = new Uint8Array(rows);
  }

  /** One for each row at most. */
  get rejections(): RejectedRow[] {
    return [...this.reasons.values()];
  }

  get counts(): WriterCounts {
    const sums = new Uint32Array(5);
    for (const fate of this.fates) sums[fate]!++;
    const [filtered = 0, unchanged = 0, deleted = 0, written = 0, rejected = 0] = sums;
    return { read: this.fates.length, written: written + deleted, unchanged, filtered, rejected, deleted };
  }

  markUnchanged(row: number): void {
    this.raise(row, FATE.unchanged);
  }

  stored(piece: TracedBatch): void {
    const { length, deleted } = piece.batch;
    for (let row = 0; row < length; row++)
      this.raise(piece.origin(row), deleted?.[row] ? FATE.deleted : FATE.written);
  }

  rejected({ row, field, reason, diagnosis }: Rejection, node: string | undefined): void {
    const prefix = node ? `${node}: ` : '';
    this.keep({ row, field, reason: prefix + reason, summary: prefix + formatDiagnosis(diagnosis) });
  }

  add(other: RowOutcomes): this {
    other.fates.forEach((fate, row) => {
      this.raise(row, fate);
    });
    for (const rejected of other.reasons.values()) this.keep(rejected);
    return this;
  }

  private keep(rejected: RejectedRow): void {
    this.raise(rejected.row, FATE.rejected);
    if (!this.reasons.has(rejected.row)) this.reasons.set(rejected.row, rejected);
  }

  private raise(row: number, fate: number): void {
    if (fate > this.fates[row]!) this.fates[row] = fate;
  }
}
