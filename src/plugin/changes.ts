// How a reader lets its source's own log of changes be followed.
import type { CursorValue } from './cursor.js';
import { SyncError } from './errors.js';

/** A place in the log. Only `time`, in epoch milliseconds, means anything to others than its reader. */
export type Token = {
  /** Without `data` it is an operator's choice, and stands before all changes from `time` on. */
  $token: { time: number; data?: string };
};

/** How far a stream has been copied. */
export type Watermark = CursorValue | Token;

export function isToken(mark: Watermark | null | undefined): mark is Token {
  return typeof mark === 'object' && mark !== null && '$token' in mark;
}

/** The changes after `from`, through at least `until`. */
export type Span = { from: Token; until: Token };

/** The log cannot tell all that has changed since a token. */
export function historyLost(message: string, cause?: unknown): SyncError {
  return new SyncError('permanent', message, { code: 'history-lost', cause });
}

export function isHistoryLost(error: unknown): boolean {
  return SyncError.from(error).code === 'history-lost';
}
