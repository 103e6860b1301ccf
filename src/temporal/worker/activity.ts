import { Context } from '@temporalio/activity';
import { type PlainError, toPlain } from '../../engine/executors/threads/messages.js';
import { LinkedAbortController } from '../../engine/runtime/abort.js';
import type { Observer } from '../../engine/runtime/context.js';
import type { NodeSpec } from '../../job/job.js';
import { type Redact, redactor } from '../../job/secrets/redact.js';
import { SyncError } from '../../plugin/errors.js';
import type { Beat, Ending, Order, Start } from '../protocol.js';
import { VERSION } from '../server.js';
import type { Sessions } from './sessions.js';
import { Mailbox } from './signal-reader.js';
import { WorkerLink } from './worker-link.js';

/** Milliseconds between heartbeats. A cancel is heard in the reply to one. */
export const HEARTBEAT = 500;
const MOST_ERROR_TEXT = 16 * 1024;

export interface WorkerContext {
  name: string;
  sessions: Sessions;
  /** Where relative paths start, in place of the job's folder on the coordinator. */
  directory: string | undefined;
  log: Observer['log'];
}

function relocated(order: Order, directory: string | undefined): Order {
  if (directory === undefined) return order;
  const { reader, steps, writers } = order.task;
  const specs: NodeSpec[] = [reader, ...[...steps, ...writers].map(({ spec }) => spec)];
  for (const spec of specs) spec.context = { ...spec.context, directory, code: undefined };
  return order;
}

/** Names the worker. By now the run has touched something, so nothing counts as a refusal. */
function failureOf(thrown: unknown, worker: string, redact: Redact): PlainError {
  const { kind, message, fix, code } = toPlain(thrown, redact);
  const text = message.slice(0, MOST_ERROR_TEXT);
  return kind === 'refused'
    ? {
        kind: 'permanent',
        message: `The worker ${worker} cannot run this job. ${text}`,
        fix: fix ?? 'A worker needs the same plugins as the coordinator, and variables of its own.',
        code,
      }
    : { kind, message: `On the worker ${worker}: ${text}`, fix, code };
}

/** The activity: one attempt at a task. It never throws, since Temporal would keep the message and the stack. */
export async function copySlice(
  start: Start,
  { name, sessions, directory, log }: WorkerContext,
): Promise<Ending> {
  const context = Context.current();
  const fields = { workflow: context.info.workflowExecution?.workflowId };
  const halt = new LinkedAbortController(context.cancellationSignal);
  const mailbox = new Mailbox(context, halt.signal);
  let link: WorkerLink | undefined;
  let redact = redactor({});
  const beat = (): Beat => ({
    worker: name,
    from: 0,
    notes: [],
    isCrowded: false,
    calls: [],
    ...link?.beat(),
  });
  const heart = setInterval(() => {
    context.heartbeat(beat());
  }, HEARTBEAT);

  try {
    log('info', 'Starting a task.', fields);
    if (start.version !== VERSION)
      throw SyncError.refused(
        `It is Tidemark ${VERSION}, and the coordinator is ${start.version}.`,
        'Install the same version on all machines, or give each version a --task-queue of its own.',
      );
    const order = relocated(await mailbox.unpack(start.order), directory);
    const done = await sessions.with(order, async (session) => {
      redact = await session.redactorFor(order.task);
      link = new WorkerLink(order, start.parts, mailbox, halt, redact);
      return session.run(order, link, halt.signal);
    });
    if (link!.failure) throw link!.failure;
    await link!.makeRoom();
    log('info', done ? 'Finished a task.' : 'Stopped a task.', fields);
    return { beat: beat(), done };
  } catch (thrown) {
    // What fails while it is being stopped has failed because of that.
    if (context.cancellationSignal.aborted) {
      log('info', 'Stopped a task.', fields);
      return { beat: beat() };
    }
    const error = failureOf(link?.failure ?? thrown, name, redact);
    log('warn', error.message, fields);
    return { beat: beat(), error };
  } finally {
    clearInterval(heart);
    halt.abort();
  }
}
