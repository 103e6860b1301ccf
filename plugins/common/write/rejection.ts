import { type Rejection, RowError } from '../../../src/plugin/index.js';
import { MalformedBson } from '../bson/view.js';

/** Turns an error that one row caused into the parts of its rejection. Any other error is thrown again. */
export function toRejection(error: unknown): Omit<Rejection, 'row'> {
  if (!(error instanceof RowError || error instanceof MalformedBson)) throw error;
  const field = error instanceof RowError ? error.field : null;
  return { field, reason: error.message, diagnosis: error.diagnosis };
}
