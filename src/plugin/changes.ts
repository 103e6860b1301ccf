// Positions in a source's change log, such as a MongoDB change stream.
import type { CursorValue } from './cursor.js';
import { SyncError } from './errors.js';

/** A position in the change log. Only its reader understands `data`. `time` is in epoch milliseconds. */
export type Token = {
  /** A token from `sync state set` has no `data`. It means the position before all changes from `time` on. */
  $token: { time: number; data?: string };
};

/** How far a stream has been copied. */
export type Watermark = CursorValue | Token;

export function isToken(mark: Watermark | null | undefined): mark is Token {
  return typeof mark === 'object' && mark !== null && '$token' in mark;
}

/** The changes after `from`, through at least `until`. */
export type Span = { from: Token; until: Token };

/** The error for a change log that no longer has all the changes since a token. */
export function historyLost(message: string, cause?: unknown): SyncError {
  return new SyncError('permanent', message, { code: 'history-lost', cause });
}

export function isHistoryLost(error: unknown): boolean {
  return SyncError.from(error).code === 'history-lost';
}
