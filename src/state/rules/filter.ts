// Compares a saved filter with a job's. Where its text may hold a secret or a hidden value, only a digest is saved.
import { jsonHash } from '../../plugin/helpers/digest.js';

const DIGESTED = /^\*\*\* \(digest \w+\)$/;

/** The text that stands for a filter in the state and in messages. A filter that is one already stays as it is. */
export function digestFilter(filter: string | null): string | null {
  return filter === null || DIGESTED.test(filter) ? filter : `*** (digest ${jsonHash(filter)})`;
}

/** Saved filters must be compared with this, and never as text. */
export function isSameFilter(a: string | null, b: string | null): boolean {
  return digestFilter(a) === digestFilter(b);
}
