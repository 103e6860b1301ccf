import type { MessagePort } from 'node:worker_threads';
import { type ErrorKind, SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/json.js';
import type { Report, Task } from '../task.js';

export interface PlainError {
  kind: ErrorKind;
  message: string;
  fix: string | undefined;
  code: SyncError['code'];
}

export type Call = { method: 'revise'; change: Json } | { method: 'admit'; records: number; bytes: number };

/** Each task has a port of its own, which carries these. */
export type ToWorker = { type: 'stop' } | { type: 'answer'; id: number; value?: Json; error?: PlainError };

export type FromWorker =
  | { type: 'report'; report: Report }
  | { type: 'call'; id: number; call: Call }
  | { type: 'end'; done?: boolean; error?: PlainError };

export interface Start {
  task: Task;
  port: MessagePort;
}

export function toPlain(thrown: unknown): PlainError {
  const { kind, message, fix, code } = SyncError.from(thrown);
  return { kind, message, fix, code };
}

export function fromPlain({ kind, message, fix, code }: PlainError): SyncError {
  return new SyncError(kind, message, { fix, code });
}
