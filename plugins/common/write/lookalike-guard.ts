// The checks before a run see only a sample of the documents. This guard sees every field that has no column.
import {
  type Batch,
  type InspectRequest,
  lettersOf,
  renameAdvice,
  SyncError,
} from '../../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../bson/view.js';

/** Leading underscores are kept, because one batch cannot show whether `id` is a rare field beside `_id`. */
function normalizeName(field: string): string {
  return /^_*/.exec(field)![0] + lettersOf(field);
}

function anyDocumentHasBoth(batch: Batch, first: string, second: string): boolean {
  const walker = new Walker(new BsonView(batch.bytes));
  const paths = [first, second].map((field) => encodePath(...field.split('.')));
  return batch.offsets.some((start) => paths.every((path) => walker.find(start, path)));
}

/** The fields to guard, which are none if the job accepts that a column's field is absent. */
export function fieldsToGuard({ accept }: InspectRequest, expectedFields: string[]): string[] {
  return accept.includes('field-absent') ? [] : expectedFields;
}

/** Stops a run before it writes a document that spells a column's field differently, as in `userId` for `user_id`. */
export class LookalikeGuard {
  private readonly expected: Map<string, string>;
  /** The similar names that some document has beside the expected field, which shows that they are other fields. */
  private readonly distinct = new Set<string>();

  constructor(
    private readonly table: string,
    expectedFields: readonly string[],
  ) {
    this.expected = new Map(expectedFields.map((field) => [normalizeName(field), field]));
  }

  check(batch: Batch, unmapped: Iterable<string>): void {
    if (this.expected.size === 0) return;
    for (const other of unmapped) {
      const field = this.expected.get(normalizeName(other));
      if (field === undefined || field === other || this.distinct.has(other)) continue;
      if (!anyDocumentHasBoth(batch, field, other)) {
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
