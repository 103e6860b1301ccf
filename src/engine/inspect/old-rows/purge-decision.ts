// Decides whether a run begins to remove old rows, or continues a removal that was interrupted.
import type { DestinationRecord } from '../../../state/schema.js';

export interface PurgeNeed {
  /** The rules that call for a purge, those of the unfinished one included. */
  rules: string[];
  /** Whether any of them has been found in this run. */
  hasNewCause: boolean;
  /** Whether the user has asked for a purge, or no row would be lost. */
  isAllowed: boolean;
  unfinished: DestinationRecord['purge'];
  hasWatermark: boolean;
}

interface PurgeDecision {
  startsPurge: boolean;
  /** What the state is to record. */
  purge: DestinationRecord['purge'];
}

export const NO_PURGE: PurgeDecision = { startsPurge: false, purge: undefined };

export function decidePurge(need: PurgeNeed): PurgeDecision {
  const { rules, hasNewCause, isAllowed, unfinished, hasWatermark } = need;
  const start = { startsPurge: true, purge: { rules } };
  if (!unfinished) return hasNewCause && isAllowed ? start : NO_PURGE;
  // Only a load from the start replaces the old rows, so one that `state set` has cut short begins again.
  const canContinue = unfinished.isLoaded === true || (unfinished.below !== undefined && !hasWatermark);
  return canContinue && !hasNewCause ? { startsPurge: false, purge: unfinished } : start;
}
