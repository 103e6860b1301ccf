import type { MessagePort } from 'node:worker_threads';
import type { Redact } from '../../../job/secrets/redact.js';
import { type ErrorKind, SyncError } from '../../../plugin/errors.js';
import type { Report, Task, TaskLink } from '../../task/protocol.js';

export interface PlainError {
  kind: ErrorKind;
  message: string;
  fix: string | undefined;
  code: SyncError['code'];
}

/** What a task asks of the coordinator, and waits for. */
export type Call = { method: Exclude<keyof TaskLink, 'report'>; args: unknown[] };

/** Each task has a port of its own, which carries these. */
export type ToWorker = { type: 'stop' } | { type: 'answer'; id: number; value?: unknown; error?: PlainError };

export type FromWorker =
  | { type: 'report'; report: Report }
  | { type: 'call'; id: number; call: Call }
  | { type: 'end'; done?: boolean; error?: PlainError };

export interface Start {
  task: Task;
  port: MessagePort;
}

export function toPlain(thrown: unknown, redact: Redact = (text) => text): PlainError {
  const { kind, message, fix, code } = SyncError.from(thrown);
  return { kind, message: redact(message), fix: fix && redact(fix), code };
}

export function fromPlain({ kind, message, fix, code }: PlainError): SyncError {
  return new SyncError(kind, message, { fix, code });
}
