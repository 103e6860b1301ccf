// The rule for whether a document has been rejected before in the state that it has now.
import type { Reject } from '../../plugin/state/collector.js';
import { publicParts } from '../store/reject-format.js';

/** The digest of a reject that came from the copy of the state, if the job hides values. */
export const WITHHELD_DIGEST = 'withheld';

type Rejection = Pick<Reject, 'digest' | 'field' | 'summary'>;

/** Both must have the same key. Without the earlier digest, the same problem in the same field counts as no change. */
export function isSameRejection(earlier: Rejection, later: Rejection): boolean {
  if (earlier.digest !== WITHHELD_DIGEST) return earlier.digest === later.digest;
  const [a, b] = [publicParts(earlier), publicParts(later)];
  return a.field === b.field && a.summary === b.summary;
}
