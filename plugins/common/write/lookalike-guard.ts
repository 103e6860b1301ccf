// The checks before a run see only a sample. This one sees every field that a sink has no column for.
import { type Batch, lettersOf, renameAdvice, SyncError } from '../../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../bson/view.js';

/** Leading underscores count here, since one batch cannot show whether `id` is a rare field beside `_id`. */
function spellingOf(field: string): string {
  return /^_*/.exec(field)![0] + lettersOf(field);
}

function someHasBoth(batch: Batch, first: string, second: string): boolean {
  const walker = new Walker(new BsonView(batch.bytes));
  const paths = [first, second].map((field) => encodePath(...field.split('.')));
  return batch.offsets.some((start) => paths.every((path) => walker.find(start, path)));
}

/** Stops a run before it writes a document that has a column's field in another spelling. */
export class LookalikeGuard {
  private readonly expected: Map<string, string>;
  /** The fields that some document has beside the column's own. */
  private readonly distinct = new Set<string>();

  constructor(
    private readonly table: string,
    expectedFields: readonly string[],
  ) {
    this.expected = new Map(expectedFields.map((field) => [spellingOf(field), field]));
  }

  check(batch: Batch, unplaced: Iterable<string>): void {
    if (this.expected.size === 0) return;
    for (const other of unplaced) {
      const field = this.expected.get(spellingOf(other));
      if (field === undefined || field === other || this.distinct.has(other)) continue;
      if (!someHasBoth(batch, field, other)) {
        throw new SyncError(
          'permanent',
          `A document has ${other}, but the table ${this.table} expects ${field}, so it would get no value from it.`,
          {
            fix: `${renameAdvice(other, field)} If you mean it as it is, add field-absent to the job's \`accept\`.`,
          },
        );
      }
      this.distinct.add(other);
    }
  }
}
