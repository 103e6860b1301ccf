// Decides when a run writes the copy of its state, and what it does about other hosts. docs/state-copy.md describes it.
import { setTimeout as sleep } from 'node:timers/promises';
import { SyncError } from '../../plugin/errors.js';
import { formatList } from '../../plugin/helpers/text.js';
import { labelOf } from '../../plugin/state/label.js';
import type { StateReader, StateWriter, StreamKey } from '../../plugin/state/store.js';
import type { StateTable } from '../../plugin/state/table.js';
import { type Comparison, listGaps } from '../../state/copy/compare.js';
import { loadLink, updateLink } from '../../state/copy/link.js';
import { Overtaken, StateCopy } from '../../state/copy/state-copy.js';
import { copySettings, refusalNotice, runningElsewhere, withRetries } from '../runtime/state-table.js';
import { LinkedAbortController, pauseFor } from '../runtime/abort.js';
import { type Context, createRetryPolicy } from '../runtime/context.js';
import { formatProblem } from '../runtime/findings.js';

const STANDBY_INTERVAL = 1000;
const HEARTBEATS_PER_TIMEOUT = 3;
/** A commit waits up to this long for others, so that frequent ones share an insert. */
const COMMIT_DELAY = 1000;
/** A run that has not succeeded waits only this long for its last write, because the server may be why it has ended. */
const CLOSE_TIMEOUT = 5000;

/** What a run must wait for before it changes a destination, so that other hosts know of the change. */
export interface WriteGuard {
  /** Call this before any change but rows, such as DDL or preSql. */
  beforeChange(): Promise<void>;
  /** Call this before a task writes its first row. */
  beforeRows(key: StreamKey): Promise<void>;
}

export const UNGUARDED: WriteGuard = {
  beforeChange: () => Promise.resolve(),
  beforeRows: () => Promise.resolve(),
};

type KeeperContext = Pick<Context, 'job' | 'options' | 'observer' | 'stop'>;

export class CopyKeeper implements WriteGuard {
  /** The job's lock must be taken through this writer. */
  readonly stateWriter: StateWriter;
  /** For the run's result. They have been logged. */
  readonly warnings: string[] = [];
  private readonly copy: StateCopy;
  private readonly heartbeatInterval: number;
  /** Ends the retries of the requests to the table. */
  private readonly stopRetries: LinkedAbortController;
  /** Stops the work that is going on, once another host has taken over. */
  private attempt: LinkedAbortController | undefined;
  /** Set once the login has turned out to lack the rights. The run then goes on without a copy. */
  private isRefused = false;

  constructor(
    private readonly context: KeeperContext,
    private readonly store: StateReader & StateWriter,
    private readonly table: StateTable,
  ) {
    const { job, stop } = context;
    const settings = copySettings(job);
    this.stopRetries = new LinkedAbortController(stop);
    const policy = { ...createRetryPolicy(context, job.retry), stop: this.stopRetries.signal };
    this.copy = new StateCopy(store, withRetries(table, policy), settings);
    this.heartbeatInterval = settings.timeout / HEARTBEATS_PER_TIMEOUT;
    this.stateWriter = this.copy.writer((keys) => this.saveUnlessOnlyProgress(keys));
  }

  beforeChange(): Promise<void> {
    return this.unlessRefused(() => this.copy.claimJob());
  }

  beforeRows(key: StreamKey): Promise<void> {
    return this.unlessRefused(() => this.copy.announceRows(key));
  }

  /**
   * Does `work` from the newest state, while no other host runs the job. If another host gets in between, `work` is
   * stopped, and all of this begins again. The caller must hold the job's lock, and must call `close` afterwards.
   */
  async runAlone<Result>(stop: AbortSignal, work: (stop: AbortSignal) => Promise<Result>): Promise<Result> {
    stop.addEventListener('abort', () => {
      this.stopRetries.abort(stop.reason);
    });
    for (;;) {
      await this.standBy(stop);
      const attempt = (this.attempt = new LinkedAbortController(stop));
      const timer = this.startTimer();
      try {
        const result = await work(attempt.signal);
        if (!(attempt.signal.reason instanceof Overtaken)) return result;
      } finally {
        attempt.unlink();
        clearInterval(timer);
      }
      this.context.observer.log('warn', 'Another host has started this job too, so this run has given way.');
    }
  }

  /** Never rejects: the rows and the state file are right without the copy, and another host only reads more. */
  async close({ hasSucceeded }: { hasSucceeded: boolean }): Promise<void> {
    const ended = new AbortController();
    if (!hasSucceeded) this.stopRetries.abort(new Error('The run has ended.'));
    try {
      const closing = this.unlessRefused(() => this.copy.close());
      await Promise.race([closing, ...(hasSucceeded ? [] : [sleep(CLOSE_TIMEOUT, undefined, ended)])]);
    } catch (error) {
      if (hasSucceeded && !(error instanceof Overtaken))
        this.warn(`${SyncError.from(error).message} A run on another host will read more than it needs to.`);
    } finally {
      ended.abort();
      this.stopRetries.abort(new Error('The run has ended.'));
    }
  }

  private async standBy(stop: AbortSignal): Promise<void> {
    const { job, options, observer } = this.context;
    for (let isFirstTry = true; ; isFirstTry = false) {
      const loaded = await this.unlessRefused(() => this.copy.load());
      if (!loaded) return;
      if ('restored' in loaded) {
        this.report(loaded.restored);
        return;
      }
      const error = runningElsewhere(job.name, loaded.holder);
      if (!options.wait && !options.isScheduled) throw error;
      if (isFirstTry) observer.log('info', `${error.message} Standing by.`);
      await pauseFor(STANDBY_INTERVAL, stop);
    }
  }

  private report({ copy, streams, lostCommands }: Comparison): void {
    const { location } = this.table;
    if (copy.damaged.length > 0)
      this.warn(
        `The copy of the state of ${formatList(copy.damaged)} in ${location} is damaged, and is not used.`,
      );
    if (streams.length > 0)
      this.context.observer.log('info', `Continuing from the copy of the state in ${location}.`);
    for (const command of lostCommands)
      this.warn(
        `A \`sync state ${command}\` on this host did not reach the copy, and another host has changed the state since. That undoes the command, so give it again if it is needed.`,
      );
    for (const gap of listGaps({ streams })) this.warn(gap);
    const restarted = streams.filter(({ record }) => record.startsAgain).map(({ key }) => labelOf(key));
    if (restarted.length > 0)
      this.warn(
        `The load of ${formatList(restarted)} starts again. The job hides its key or its cursor, or is split by other columns, so the copy of the state has no position to continue from. Let them through, or give the job a lasting disk.`,
      );
  }

  private saveUnlessOnlyProgress(keys: StreamKey[]): Promise<void> {
    return this.unlessRefused(async () => {
      const canWait = await Promise.all(keys.map((key) => this.copy.lacksOnlyProgress(key)));
      if (canWait.includes(false)) await this.copy.save();
    });
  }

  /** Writes the heartbeats, and the commits that could wait. */
  private startTimer(): NodeJS.Timeout {
    const { copy, heartbeatInterval } = this;
    const interval = Math.min(COMMIT_DELAY, heartbeatInterval);
    let idleTime = 0;
    return setInterval(() => {
      idleTime += interval;
      // Until its first commit a run may still be refused, and must then have changed nothing.
      const isHeartbeatDue =
        idleTime >= heartbeatInterval && (copy.isClaimed || copy.changedStreams.length > 0);
      // An idle run never claims the job, so its commits wait for its one write at the end.
      if (!isHeartbeatDue && !(copy.isClaimed && copy.lacksCommit)) return;
      idleTime = 0;
      // The next heartbeat tries again after a failure, and whatever must wait for the copy reports it.
      this.unlessRefused(() => copy.save()).catch(() => undefined);
    }, interval);
  }

  /** Resolves with nothing if the login may not keep a copy. */
  private async unlessRefused<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    if (this.isRefused) return undefined;
    try {
      return await work();
    } catch (error) {
      if (error instanceof Overtaken) this.attempt?.abort(error);
      if (!(error instanceof SyncError) || error.kind !== 'refused') throw error;
      await this.goOnWithoutCopy(error);
      return undefined;
    }
  }

  private async goOnWithoutCopy(refusal: SyncError): Promise<void> {
    if (this.isRefused) return;
    this.isRefused = true;
    const { name } = this.context.job;
    if (!(await loadLink(this.store, name)).isRefusalKnown) this.warn(formatProblem(refusalNotice(refusal)));
    await updateLink(this.store, name, { isRefusalKnown: true, hasOwnChanges: true, place: undefined });
  }

  private warn(text: string): void {
    const warning = this.context.job.redact(text);
    this.warnings.push(warning);
    this.context.observer.log('warn', warning);
  }
}
