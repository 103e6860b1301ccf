import { setTimeout as sleep } from 'node:timers/promises';
import { fromPlain, toPlain } from '../../engine/executors/threads/messages.js';
import { LinkedAbortController } from '../../engine/runtime/abort.js';
import type { Task, TaskLink } from '../../engine/task/protocol.js';
import type { Job } from '../../job/job.js';
import { SyncError } from '../../plugin/errors.js';
import { formatDuration } from '../../plugin/helpers/text.js';
import { pack } from '../chunked-payload.js';
import { answerTo, type Beat, type Ending, PARTS, TAKEN } from '../protocol.js';
import type { ActiveTasks } from './active-tasks.js';
import type { Execution } from './execution.js';
import { Inbox } from './inbox.js';
import { ackOffsetOf } from './task-request.js';

/** A workflow takes 10,000 signals. After this many for its speed, it is slowed but no longer sped up. */
const MOST_RAISES = 2000;

export interface AttemptContext {
  job: Job;
  active: ActiveTasks;
  timeout: number;
  task: Task;
  link: TaskLink;
  execution: Execution;
}

/** The coordinator's side of one workflow: it passes the heartbeats on as reports, and answers what they ask. */
export class Attempt {
  private readonly inbox: Inbox;
  private readonly answered = new Set<number>();
  private taken = 0;
  private raises = 0;

  constructor(
    private readonly context: AttemptContext,
    generation: number,
    /** What the worker was last told, or 0 if that is not known. */
    private parts = 0,
  ) {
    this.inbox = new Inbox(generation, ackOffsetOf(context.task), (report) => {
      context.link.report(report);
    });
  }

  /** For a workflow that has closed unwatched: what `Executor.run` gives, or undefined if it has nothing to add. */
  async collect(): Promise<boolean | undefined> {
    const { beat, done } = await this.context.execution.ending();
    const isNews = this.inbox.take(beat);
    if (done && !this.inbox.hasGap) return true;
    return isNews ? false : undefined;
  }

  /** Resolves when the workflow has closed. If it rejects, the workflow may still be open. */
  async watch(stop: AbortSignal): Promise<Ending> {
    const { execution, active, task, timeout } = this.context;
    const wake = new LinkedAbortController(stop);
    let ending: Ending | undefined;
    // Only to hear of the end at once. If this fails, a look finds it.
    execution.ending(wake.signal).then(
      (result) => {
        ending = result;
        wake.abort();
      },
      () => undefined,
    );

    try {
      for (let heard = performance.now(); ;) {
        await sleep(active.pollInterval, undefined, { signal: wake.signal }).catch(() => undefined);
        if (ending) return ending;
        if (stop.aborted || this.inbox.hasGap) return await execution.withdraw();
        try {
          const { isOpen, isRunning, beat } = await execution.look();
          if (!isOpen) return await execution.ending();
          active.saw(task, isRunning);
          if (beat) await this.serve(beat);
          heard = performance.now();
        } catch (error) {
          if (SyncError.from(error).kind !== 'transient' || performance.now() - heard > timeout) throw error;
        }
      }
    } finally {
      wake.abort();
    }
  }

  /** Reports what is left, and gives what `Executor.run` does. */
  conclude({ beat, done = false, error, isLost }: Ending): boolean {
    this.inbox.take(beat);
    if (this.inbox.hasGap) return false;
    if (error) throw fromPlain(error);
    if (!isLost) return done;
    const worker = beat ? `The worker ${beat.worker}` : 'A worker';
    throw new SyncError(
      'transient',
      `${worker} was not heard from for ${formatDuration(this.context.timeout)}.`,
      {
        fix: 'See its log. If it was only slow, raise --worker-timeout.',
      },
    );
  }

  private async serve(beat: Beat): Promise<void> {
    const { inbox, context } = this;
    inbox.take(beat);
    if (inbox.hasGap) return;
    if (beat.isCrowded && inbox.taken > this.taken) {
      await context.execution.post({ [TAKEN]: inbox.taken });
      this.taken = inbox.taken;
    }
    for (const call of beat.calls) if (!this.answered.has(call.id)) await this.answer(call);
    if (context.task.throttled) await this.pace(context.active.parts);
  }

  private async answer({ id, writer, change }: Beat['calls'][number]): Promise<void> {
    const { link, job, execution } = this.context;
    const { parcel, letters } = pack(
      await link.revise(writer, change).then(
        (layout) => ({ layout }),
        (error: unknown) => ({ error: toPlain(error, job.redact) }),
      ),
    );
    for (const each of [...letters, { [answerTo(id)]: parcel as never }]) await execution.post(each);
    this.answered.add(id);
  }

  /** Slows the task at once, and speeds it up only by a step that is worth a signal. */
  private async pace(parts: number): Promise<void> {
    if (parts <= this.parts && (parts > this.parts * 0.8 || this.raises++ > MOST_RAISES)) return;
    await this.context.execution.post({ [PARTS]: parts });
    this.parts = parts;
  }
}
