import { formatDiagnosis } from '../../plugin/safety/diagnosis.js';
import type { RejectedRow } from '../../plugin/state/collector.js';
import type { Rejection } from '../../plugin/writer.js';
import type { WriterCounts } from '../runtime/result.js';
import type { TracedBatch } from './steps.js';

/** A row can have several outcomes, at different writers. The greatest of them counts. */
const OUTCOME = { filtered: 0, unchanged: 1, deleted: 2, written: 3, rejected: 4 } as const;

/** What became of each row of a batch that was read, at one writer or at all of them. */
export class RowOutcomes {
  private readonly outcomes: Uint8Array;
  private readonly reasons = new Map<number, RejectedRow>();

  constructor(rows: number) {
    this.outcomes = new Uint8Array(rows);
  }

  /** A row that was rejected several times is listed once, with its first reason. */
  get rejections(): RejectedRow[] {
    return [...this.reasons.values()];
  }

  get counts(): WriterCounts {
    const sums = new Uint32Array(5);
    for (const outcome of this.outcomes) sums[outcome]!++;
    const [filtered = 0, unchanged = 0, deleted = 0, written = 0, rejected = 0] = sums;
    return { read: this.outcomes.length, written: written + deleted, unchanged, filtered, rejected, deleted };
  }

  markUnchanged(row: number): void {
    this.mark(row, OUTCOME.unchanged);
  }

  markStored(traced: TracedBatch): void {
    const { length, deleted } = traced.batch;
    for (let row = 0; row < length; row++)
      this.mark(traced.origin(row), deleted?.[row] ? OUTCOME.deleted : OUTCOME.written);
  }

  markRejected({ row, field, reason, diagnosis }: Rejection, node: string | undefined): void {
    const prefix = node ? `${node}: ` : '';
    this.addRejection({ row, field, reason: prefix + reason, summary: prefix + formatDiagnosis(diagnosis) });
  }

  merge(other: RowOutcomes): this {
    other.outcomes.forEach((outcome, row) => {
      this.mark(row, outcome);
    });
    for (const rejected of other.reasons.values()) this.addRejection(rejected);
    return this;
  }

  private addRejection(rejected: RejectedRow): void {
    this.mark(rejected.row, OUTCOME.rejected);
    if (!this.reasons.has(rejected.row)) this.reasons.set(rejected.row, rejected);
  }

  private mark(row: number, outcome: number): void {
    if (outcome > this.outcomes[row]!) this.outcomes[row] = outcome;
  }
}
