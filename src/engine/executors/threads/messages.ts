// What a `ThreadPool` and its worker threads send each other. Each task has a message port of its own.
import type { MessagePort } from 'node:worker_threads';
import type { PlainError } from '../../runtime/plain-error.js';
import type { Report, Task, TaskLink } from '../../task/protocol.js';

/** The only message on the thread's own port. */
export interface StartTask {
  task: Task;
  port: MessagePort;
}

/** The methods of a link that a task waits for. */
export type LinkMethod = Exclude<keyof TaskLink, 'report'>;

export type CallAnswer = { type: 'answer'; id: number; value?: unknown; error?: PlainError };

export type ToWorker = { type: 'stop' } | CallAnswer;

export type FromWorker =
  | { type: 'report'; report: Report }
  | { type: 'call'; id: number; method: LinkMethod; args: unknown[] }
  | { type: 'end'; done?: boolean; error?: PlainError };
