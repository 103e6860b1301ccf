// The rows that comparisons have found to have no document. They are held until all of a step's comparisons are done,
// so that it is known how many they are before the first one is deleted.
import type { Problem } from '../../plugin/errors.js';
import { formatNumber, pluralize } from '../../plugin/helpers/text.js';
import { chosenHardDeletes, hardDeletes, hardDeletesFix } from '../inspect/audit/hard-deletes.js';
import { isAppendOnly } from '../inspect/audit/scope.js';
import type { Verdict } from '../verify/confirm.js';
import type { Candidate } from '../verify/join.js';
import { FORCE_FIX, whyTooManyDeletions } from '../verify/repair.js';
import { CANDIDATES_PER_CHUNK, inChunks } from '../verify/scan.js';
import type { AuditedTarget } from './audited-target.js';

/** If a step holds more than one row for this many that stay, the rest of the stream may have lost its documents too. */
const SURVIVORS_PER_DELETION = 10;

export class HeldRows {
  private keyHashes: BigUint64Array[] = [];
  private count = 0;
  /** How many of the step's documents should have a row. */
  private survivors = 0;
  /** Whether the job has not said that some of them may be deleted. */
  private needsChoice = false;

  constructor(private readonly audited: AuditedTarget) {}

  /** Leaves out the rows without a document, if looking them up again cannot change what happens to them. */
  skipSettled(candidates: Candidate[]): Candidate[] {
    const keepsAll =
      this.audited.keepsRows && this.audited.run.inspection.pipeline.deletes?.field === undefined;
    // The first chunk is always looked up, so that a refusal rests on confirmed rows.
    const isRefused = this.count >= CANDIDATES_PER_CHUNK && this.refuse(this.count) !== undefined;
    if (!keepsAll && !isRefused) return candidates;
    const withDocument = candidates.filter(({ source }) => source);
    if (isRefused) this.count += candidates.length - withDocument.length;
    return withDocument;
  }

  addSurvivors(count: number): void {
    this.survivors += count;
  }

  /** With `mayBeOlder`, the table cannot tell whether these rows are below `initial`. Only a choice then deletes them. */
  async add(verdicts: readonly Verdict[], { mayBeOlder }: { mayBeOlder: boolean }): Promise<void> {
    if (verdicts.length === 0) return;
    const { run, target } = this.audited;
    await this.audited.currentPass();
    this.keyHashes.push(BigUint64Array.from(verdicts, ({ keyHash }) => keyHash));
    this.count += verdicts.length;
    const choice = mayBeOlder
      ? chosenHardDeletes(run.inspection.pipeline)
      : hardDeletes(run.inspection, target);
    this.needsChoice ||= choice !== 'mirror' && verdicts.some(({ absence }) => absence !== 'flagged');
  }

  /** Why the held rows must not be deleted, if they must not. */
  async findRefusal({ isPartOfStream }: { isPartOfStream: boolean }): Promise<Problem | undefined> {
    const { count } = this;
    if (count === 0) return undefined;
    return this.refuse(Math.max(count, isPartOfStream ? await this.countSurplusRows() : 0));
  }

  /** Hands the rows over in chunks, to be deleted. */
  release(): Iterable<Candidate[]> {
    const { keyHashes } = this;
    this.keyHashes = [];
    this.count = this.survivors = 0;
    return inChunks(asCandidates(keyHashes));
  }

  /** At least this many rows of the whole stream have no document. Without it, an emptied source would go range by range. */
  private async countSurplusRows(): Promise<number> {
    const { audited } = this;
    if (audited.keepsRows || isAppendOnly(audited.run.inspection, audited.target)) return 0;
    // The estimate ignores the filter. An exact count is slow, so it is made only when there is reason for doubt.
    const isInDoubt = this.count * SURVIVORS_PER_DELETION > this.survivors;
    const [rows, documents = Infinity] = await Promise.all([
      audited.countRows(),
      isInDoubt ? audited.countDocuments({}) : audited.estimateDocuments(),
    ]);
    return rows - documents;
  }

  private refuse(count: number): Problem | undefined {
    const { run, target, name, progress } = this.audited;
    const rows = pluralize(count, 'row');
    if (this.needsChoice) {
      return {
        message: `${name} has ${rows} without a document in the stream. None was deleted, and the run's changes are committed.`,
        fix: hardDeletesFix(run.context.job),
      };
    }
    // A change stream has announced every delete since the table was last found right. Such a row arrived too late for it.
    if (run.inspection.survey.token && target.destination.isOwn && progress.verifiedThrough !== undefined)
      return undefined;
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

function* asCandidates(lists: readonly BigUint64Array[]): Generator<Candidate> {
  for (const list of lists) for (const keyHash of list) yield { keyHash };
}
