// The change stream rules: a token is committed only with, or after, all that happened before it.
import type { Span, Token } from '../../plugin/changes.js';
import type { Plan, StreamState } from '../schema.js';
import type { LoadRequest } from './window.js';

/** One task, since changes are one sequence. */
export function drainPlan(span: Span, plannedAt: number): Plan {
  const task = { phase: 0, range: null, estimate: 0, read: 0, done: false };
  return { kind: 'changes', plannedAt, span, token: span.from, tasks: [task] };
}

/**
 * Makes a load, or a cursor's last window, end at `token`, which must have been taken before its first read.
 * No delete from before the token will be heard of, so rows that the job has written must then be reconciled.
 * Rows that are another's are not deleted unasked.
 */
export function withToken(
  plan: Plan,
  token: Token,
  { watermark, destinations, partlyLoaded }: StreamState,
  request: LoadRequest,
  ownsTable: boolean,
): Plan {
  const hasWritten = watermark !== null || partlyLoaded || ownsTable;
  return {
    ...plan,
    kind: watermark === null && request.kind === 'ordinary' ? 'first' : plan.kind,
    token,
    ...(destinations.some(({ populated }) => populated) && hasWritten && { missesDeletes: true }),
  };
}
