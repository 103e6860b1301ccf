// The rows that comparisons have found to have no document. They are held until all of a step's comparisons are done,
// so that it is known how many they are before the first one is deleted.
import { type Problem, SyncError } from '../../plugin/errors.js';
import { formatNumber, pluralize } from '../../plugin/helpers/text.js';
import { type HardDeletes, hardDeletes, hardDeletesFix } from '../inspect/audit/hard-deletes.js';
import { isAppendOnly } from '../inspect/audit/scope.js';
import type { Verdict } from '../verify/confirm.js';
import type { Candidate } from '../verify/join.js';
import { FORCE_FIX, whyTooManyDeletions } from '../verify/repair.js';
import { CANDIDATES_PER_CHUNK } from '../verify/scan.js';
import type { AuditedTarget } from './audited-target.js';

export class HeldRows {
  private keyHashes: BigUint64Array[] = [];
  private count = 0;
  /** Whether any of them has lost its document, and is not merely marked as deleted. */
  private needsChoice = false;

  constructor(private readonly audited: AuditedTarget) {}

  private get choice(): HardDeletes {
    return hardDeletes(this.audited.run.inspection, this.audited.target);
  }

  /** Leaves out the rows without a document, if looking them up again cannot change what happens to them. */
  skipSettled(candidates: Candidate[]): Candidate[] {
    const keepsAll =
      this.choice === 'keep' && this.audited.run.inspection.pipeline.deletes?.field === undefined;
    // The first chunk is always looked up, so that a refusal rests on confirmed rows.
    const isRefused = this.count >= CANDIDATES_PER_CHUNK && this.findRefusal(this.count) !== undefined;
    if (!keepsAll && !isRefused) return candidates;
    const withDocument = candidates.filter(({ source }) => source);
    if (isRefused) this.count += candidates.length - withDocument.length;
    return withDocument;
  }

  async add(verdicts: readonly Verdict[]): Promise<void> {
    if (verdicts.length === 0) return;
    await this.audited.currentPass();
    this.keyHashes.push(BigUint64Array.from(verdicts, ({ keyHash }) => keyHash));
    this.count += verdicts.length;
    this.needsChoice ||= verdicts.some(({ absence }) => absence !== 'flagged');
  }

  /** Hands the rows over in chunks, to be deleted. If that is not allowed, it saves so and throws. */
  async release({ isPartOfStream }: { isPartOfStream: boolean }): Promise<Iterable<Candidate[]>> {
    const { audited, keyHashes, count } = this;
    if (count === 0) return [];
    const refusal = this.findRefusal(Math.max(count, isPartOfStream ? await this.countSurplusRows() : 0));
    if (refusal) {
      audited.update({ holdsDeletes: true });
      await audited.save();
      throw new SyncError('permanent', refusal.message, refusal);
    }
    this.keyHashes = [];
    this.count = 0;
    return inChunks(keyHashes);
  }

  /** At least this many rows of the whole stream have no document. Without it, an emptied source would go range by range. */
  private async countSurplusRows(): Promise<number> {
    const { audited } = this;
    if (this.choice !== 'mirror' || isAppendOnly(audited.run.inspection, audited.target)) return 0;
    const [rows, estimate = Infinity] = await Promise.all([audited.countRows(), audited.estimateDocuments()]);
    return rows - estimate;
  }

  private findRefusal(count: number): Problem | undefined {
    const { run, name, progress } = this.audited;
    const rows = pluralize(count, 'row');
    if (this.choice === 'undecided' && this.needsChoice) {
      return {
        message: `${name} has ${rows} without a document in the stream. None was deleted, and the run's changes are committed.`,
        fix: hardDeletesFix(run.context.job),
      };
    }
    const { deleted, rows: rowsAtStart } = progress.pass!;
    const tooMany = whyTooManyDeletions(run.inspection.pipeline, deleted + count, rowsAtStart);
    if (!tooMany) return undefined;
    const earlier = deleted > 0 ? ` after ${formatNumber(deleted)} earlier in this pass` : '';
    return {
      message: `The audit would delete ${rows} from ${name}${earlier}, ${tooMany}. It deleted none of them, and the run's changes are committed.`,
      fix: `${FORCE_FIX} \`deletes.maxShare\` sets the share.`,
    };
  }
}

function* inChunks(lists: readonly BigUint64Array[]): Generator<Candidate[]> {
  const chunk: Candidate[] = [];
  for (const list of lists) {
    for (const keyHash of list) if (chunk.push({ keyHash }) === CANDIDATES_PER_CHUNK) yield chunk.splice(0);
  }
  if (chunk.length > 0) yield chunk;
}
