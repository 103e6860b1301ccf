import type { Document } from 'bson';
import { Batch } from './batch.js';
import type { Diagnosis } from './safety/diagnosis.js';
import { SyncError } from './errors.js';
import type { Hiding } from './safety/hiding.js';
import type { Shape } from './shape.js';
import type { TaskContext } from './task.js';
import type { Comparison } from './helpers/value-types.js';
import type { Rejection } from './writer.js';

/** What the engine knows of the rows of a batch, for a step that is `stateful`. */
export interface RowFacts {
  /** Whether the step's state has already counted this row. That happens when the overlap is sent again after a crash. */
  isRepeat(row: number): boolean;
  /** Whether the destination may lack the row, whatever the step's state says. The step must then not drop it as known. */
  isOwed(row: number): boolean;
}

export interface StepResult {
  /** A row that is neither here nor rejected counts as filtered. The engine copies the marks. */
  batch: Batch;
  /** For each row of `batch`, the row that it came from. Absent if the rows keep their places. */
  origins?: ArrayLike<number>;
  /** Their `row` is a row of the batch that came in. */
  rejections?: Rejection[];
  /** For a plugin with `outputs`: the output of each row of `batch`. A deletion goes to all outputs. */
  routes?: readonly string[];
}

/**
 * Gets a task's batches one at a time, in order. A row that is flagged as deleted may hold only its key. It must
 * be passed on with its flag, and with its key changed as any other row's would be. Throwing fails the task.
 */
export type Step = (batch: Batch, rows: RowFacts) => StepResult | Promise<StepResult>;

export interface Transform {
  /** Lets the step keep plugin state. The stream's tasks then run one at a time. */
  stateful?: boolean;
  /** Changes when the same options would give other results, as a script's hash does. */
  version?: string;
  /** What it compares fields with. The engine refuses a type that the source's field never has. */
  comparisons?: Comparison[];
  /** The shape of its output. It throws if it cannot take `input`. Default: the same key, and nothing else known. */
  describe?(input: Shape): Shape;
  /** The top-level fields that it needs in order to produce `wanted`. Undefined means all fields. Default: all. */
  reads?(wanted: string[] | undefined): string[] | undefined;
  /** What it keeps from the destination, for an `input` that `describe` has accepted. */
  hides?(input: Shape): Hiding;
  /** The names of the given options that have no effect on its results, so that adding one is no change to the job. */
  inertOptions?: readonly string[];
  open(input: Shape, context: TaskContext): Step | Promise<Step>;
}

/** Rejects one row in `mapRows`, and names its field. The arguments are those of a `Rejection`. */
export class RowError extends Error {
  override readonly name = 'RowError';

  constructor(
    readonly field: string | null,
    reason: string,
    readonly diagnosis?: Diagnosis,
  ) {
    super(reason);
  }
}

type Mapped = Document | null;

/** Maps each row to a document, or to null to filter it. A throw rejects the row, unless it is a `SyncError`. */
export async function mapRows(
  batch: Batch,
  map: (document: Document, row: number) => Mapped | Promise<Mapped>,
): Promise<StepResult> {
  const documents: Uint8Array[] = [];
  const origins: number[] = [];
  const rejections: Rejection[] = [];
  for (let row = 0; row < batch.length; row++) {
    try {
      const mapped = map(batch.row(row), row);
      const document = mapped instanceof Promise ? await mapped : mapped;
      if (document === null) continue;
      documents.push(Batch.encode(document));
      origins.push(row);
    } catch (thrown) {
      const error = SyncError.from(thrown);
      if (error === thrown) throw error;
      const { field = null, diagnosis } = Object(thrown) as Partial<RowError>;
      rejections.push({ row, field, reason: error.message, diagnosis });
    }
  }
  const mapped = Batch.from(documents);
  const { deleted } = batch;
  return {
    batch: deleted ? mapped.deleting((row) => deleted[origins[row]!] === 1) : mapped,
    origins,
    rejections,
  };
}
