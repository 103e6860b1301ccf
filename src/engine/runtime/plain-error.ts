import type { Redact } from '../../job/secrets/redact.js';
import { SyncError } from '../../plugin/errors.js';

/** A `SyncError` as plain data, for sending to another thread or machine. */
export type PlainError = Pick<SyncError, 'kind' | 'message' | 'fix' | 'code'>;

export function toPlain(thrown: unknown, redact: Redact = (text) => text): PlainError {
  const { kind, message, fix, code } = SyncError.from(thrown);
  return { kind, message: redact(message), fix: fix && redact(fix), code };
}

export function fromPlain({ kind, message, fix, code }: PlainError): SyncError {
  return new SyncError(kind, message, { fix, code });
}
