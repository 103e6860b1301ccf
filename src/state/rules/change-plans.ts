// The change stream rules: a token is committed only with, or after, all that happened before it.
import type { Span, Token } from '../../plugin/changes.js';
import type { Plan, StreamState } from '../schema.js';
import type { LoadRequest } from './window.js';

/** The plan that reads a span of the change log. It has one task, since changes must be applied in order. */
export function drainPlan(span: Span, plannedAt: number): Plan {
  const task = { phase: 0, range: null, estimate: 0, read: 0, done: false };
  return { kind: 'changes', plannedAt, span, token: span.from, tasks: [task] };
}

/**
 * Makes a load, or a cursor's last window, end at `token`, which must have been taken before its first read.
 * The deletes before the token are never read, so any rows that the job has written must be reconciled afterwards.
 * Rows that someone else has written are left alone.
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
