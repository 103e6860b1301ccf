import { type Rejection, RowError } from '../../../src/plugin/index.js';
import { MalformedBson } from '../bson/view.js';

/** Why a row is rejected. */
export type Refusal = Omit<Rejection, 'row'>;

/** Turns an error that one row caused into the parts of its rejection. Any other error is thrown again. */
export function toRejection(error: unknown): Refusal {
  if (!(error instanceof RowError || error instanceof MalformedBson)) throw error;
  const field = error instanceof RowError ? error.field : null;
  return { field, reason: error.message, diagnosis: error.diagnosis };
}

/** For a row that a server has refused. `answer` may quote the row, and `code` never does. */
export function refusedBy(server: string, code: string, answer: string, field: string | null): Refusal {
  return { field, reason: `${server} refused it: ${answer}`, diagnosis: { kind: 'refused', server, code } };
}
