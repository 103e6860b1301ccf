// The signs that come from counting: the two sides no longer differ by the same number as before, or some documents have
// no usable cursor. Filters, rejects and kept rows make a steady difference, which the state remembers.
import { isDeepStrictEqual } from 'node:util';
import { selectionForAll } from '../inspect/projection.js';
import { retry } from '../runtime/retry.js';
import type { AuditedTarget } from './audited-target.js';
import type { Counted, Healer } from './healer.js';
import { narrowDown } from './narrow.js';
import { isCheckDue, nextCheck } from './pace.js';
import { SMALL_STREAM } from './turns.js';

/** Up to this many documents or rows can be scanned in a fraction of a second. */
const QUICK_TO_SCAN = 250_000;
/** Up to this many documents can be counted on an index in a few seconds. */
const QUICK_TO_COUNT = 20_000_000;

export interface Totals {
  /** The source's documents, whatever the filter. Undefined if the reader cannot tell them quickly. */
  estimate: number | undefined;
  rows: number;
  /** Whether the stream is small enough to be compared whole. */
  isSmall: boolean;
  /** Without an estimate, this is the only sign that the counts can give. */
  hasLostRows: boolean;
}

/** By how much `value` lies above or below the two others. It is 0 between them. */
function distanceOutside(value: number, a: number, b: number): number {
  return value - Math.min(Math.max(value, Math.min(a, b)), Math.max(a, b));
}

export class CountSigns {
  private estimateBeforeLoad: number | undefined;
  private startedAt = 0;

  constructor(
    private readonly audited: AuditedTarget,
    private readonly healer: Healer,
  ) {}

  /** Whether the source has documents that the stream leaves out. */
  private get isFiltered(): boolean {
    const { stream, survey } = this.audited.run.inspection;
    return stream.filter !== null || survey.cursor?.initial !== undefined;
  }

  async beforeLoad(): Promise<void> {
    this.estimateBeforeLoad = await this.audited.estimateDocuments();
  }

  /** Undefined if the last count took so long that this run must leave it out. */
  async countBothSides(): Promise<Totals | undefined> {
    const { audited } = this;
    const { countsAfter, isBlocked, documents: earlier } = audited.progress;
    const mayWait = !isBlocked && (audited.isRepeating || earlier > QUICK_TO_SCAN);
    if (mayWait && !isCheckDue(Date.now(), countsAfter, audited.settings)) return undefined;
    this.startedAt = performance.now();
    const [estimate, rows] = await Promise.all([audited.estimateDocuments(), audited.countRows()]);
    const documents =
      estimate === undefined ? Math.max(rows, earlier) : await this.sizeOfStream(estimate, rows);
    const hasLostRows = rows < (audited.progress.rows ?? 0) - audited.run.result.deleted;
    audited.update({ documents, countsAfter: undefined });
    return { estimate, rows, hasLostRows, isSmall: documents <= SMALL_STREAM && rows <= QUICK_TO_SCAN };
  }

  /** A filter can make a small stream of a larger collection. It counts as one only if scanning the collection is quick. */
  private async sizeOfStream(estimate: number, rows: number): Promise<number> {
    const { audited } = this;
    const mayBeSmall =
      this.isFiltered && rows <= SMALL_STREAM && estimate > SMALL_STREAM && estimate <= QUICK_TO_SCAN;
    if (!mayBeSmall || !audited.run.inspection.reader.keyRanges) return estimate;
    const count = await audited.countDocuments({});
    return count <= SMALL_STREAM ? count : estimate;
  }

  /** Remembers the difference between the estimate and the rows, after all keys have been counted or compared. */
  async learnDifference({ estimate }: Totals, { documents, difference }: Counted): Promise<void> {
    const { audited } = this;
    if (estimate === undefined) {
      audited.update({ documents, rows: documents - difference });
      return;
    }
    // Writes during the count are no part of the difference, so only a count outside the two estimates adds to it.
    const leftOut = -distanceOutside(documents, estimate, (await audited.estimateDocuments()) ?? estimate);
    audited.update({ difference: difference + leftOut });
  }

  /** Repairs what the signs point to. */
  async follow(totals: Totals): Promise<void> {
    const { audited, healer } = this;
    if (this.hasDifferenceChanged(totals)) {
      const { ranges, ...compared } = (await audited.hasKeyRanges())
        ? await narrowDown(audited, healer, totals.estimate ?? totals.rows)
        : { ...(await healer.compareAndCount(undefined, { keysOnly: true })), ranges: undefined };
      await healer.endStep();
      audited.update({ ranges });
      await this.learnDifference(totals, compared);
    } else if (totals.estimate === undefined) audited.update({ rows: totals.rows });
    await this.compareDocumentsWithoutCursor();

    // Where most changes of the difference have a harmless cause, following them gets no more time than the budget.
    const { documents, difference = 0 } = audited.progress;
    const isPlain = !this.isFiltered && difference === 0 && (await audited.hasKeyRanges());
    if (audited.isRepeating || documents > (isPlain ? QUICK_TO_COUNT : QUICK_TO_SCAN))
      audited.update({
        countsAfter: nextCheck(Date.now(), performance.now() - this.startedAt, audited.settings),
      });
  }

  private hasDifferenceChanged({ estimate, rows, hasLostRows }: Totals): boolean {
    const { run, progress } = this.audited;
    if (estimate === undefined) return hasLostRows;
    // The load has seen only some of the writes that were made while it ran, so any count between the two estimates is right.
    const drift = distanceOutside(
      rows + (progress.difference ?? 0),
      this.estimateBeforeLoad ?? estimate,
      estimate,
    );
    // A document that leaves the filter changes no estimate. It does move the watermark, which ignores the filter.
    const { watermark } = run.inspection.saved.state;
    const mayHaveLeftFilter =
      run.inspection.stream.filter !== null &&
      !run.inspection.survey.token &&
      (watermark === null || !isDeepStrictEqual(watermark, run.state.watermark));
    return drift !== 0 || mayHaveLeftFilter || progress.isBlocked === true;
  }

  /** If there are many, that is done only when their number changes. The pass covers them too. */
  private async compareDocumentsWithoutCursor(): Promise<void> {
    const { audited, healer } = this;
    const { context, inspection, throttle } = audited.run;
    const { reader, stream, survey, retryPolicy } = inspection;
    const { cursor, withoutCursor = 0 } = survey;
    const isDue = withoutCursor <= SMALL_STREAM || withoutCursor !== audited.progress.withoutCursor;
    // A job with `initial` covers only the documents whose cursor is at least that.
    if (!cursor || cursor.initial !== undefined || !reader.withoutCursor || withoutCursor === 0 || !isDue)
      return;

    const { field, type } = cursor;
    const request = { field, type, batchLimit: throttle.batchLimit, ...selectionForAll(inspection) };
    await retry(retryPolicy, async () => {
      for await (const documents of reader.withoutCursor!(stream.name, request)) {
        await throttle.pass(documents, context.stop);
        await healer.compare({ documents });
      }
    });
    await healer.endStep();
    audited.update({ withoutCursor });
  }
}
