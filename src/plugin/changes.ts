// How a reader lets its source's own log of changes be followed.
import type { Batch } from './batch.js';
import type { CursorValue } from './cursor.js';
import { SyncError } from './errors.js';
import type { ReadRequest, Selection } from './reader.js';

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

export type ChangeRequest = Span & Selection & Pick<ReadRequest, 'batchLimit'>;

/**
 * A batch's position is a `Token`. The last batch always has one, even if it is empty, so that a quiet stream
 * keeps up with the log. Both kinds of read throw a `historyLost` error rather than pass over a change.
 */
export interface ChangeLog {
  /** A token that every read begun later is abreast of. Refuses a stream that cannot be followed. */
  present(stream: string): Promise<Token>;
  /** Each changed document as it is now or was since its change, flagged as deleted if the stream has lost it. */
  documents(stream: string, request: ChangeRequest): AsyncIterable<Batch>;
  /** Just the keys of the changed documents. */
  keys(stream: string, request: ChangeRequest): AsyncIterable<Batch>;
}

/** The log cannot tell all that has changed since a token. */
export function historyLost(message: string, cause?: unknown): SyncError {
  return new SyncError('permanent', message, { code: 'history-lost', cause });
}

export function isHistoryLost(error: unknown): boolean {
  return SyncError.from(error).code === 'history-lost';
}
