import type { RunResult } from '../engine/runtime/result.js';

export const EXIT = { success: 0, failed: 1, refused: 2, busy: 3 } as const;

/** A signal's own status is put in by `define`. */
export function exitStatus({ status, errorKind }: Pick<RunResult, 'status' | 'errorKind'>): number {
  if (status === 'succeeded') return EXIT.success;
  return errorKind === 'refused' || errorKind === 'busy' ? EXIT[errorKind] : EXIT.failed;
}

/** Of several jobs' statuses, the one that most needs attention. */
export function worstOf(statuses: number[]): number {
  return [EXIT.failed, EXIT.refused, EXIT.busy].find((status) => statuses.includes(status)) ?? EXIT.success;
}
