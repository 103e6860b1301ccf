// `sync run --follow`: the work of a run again and again, under one lock. Each turn inspects its streams anew,
// so whatever a run would notice or refuse, a turn does.
import pLimit, { type LimitFunction } from 'p-limit';
import { listStreams } from '../../state/store/stream-list.js';
import { connectReaders } from '../inspect/connect.js';
import type { Observer } from '../runtime/context.js';
import type { Coordinator } from '../run/coordinator.js';
import { findGroups, type Group } from '../scripts/groups.js';
import { LinkedAbortController } from '../runtime/abort.js';
import { outcomeOf, type StreamResult } from '../runtime/result.js';
import { pauseFor } from '../runtime/retry.js';
import type { StreamWork } from '../run/run-stream.js';
import { runStreams } from '../run/run-streams.js';
import { Lookout, MOST_IDLE } from './change-poller.js';
import { quieted } from './log-limiter.js';
import { addTurn } from './totals.js';

/** The job's streams as they were last listed. */
interface Roster {
  streams: string[];
  groups: Map<string, Group>;
}

/** Ends when it is stopped, or when a stream has failed and the others have finished their turns. */
export function follow(coordinator: Coordinator, roster: Roster, work: StreamWork): Promise<StreamResult[]> {
  return new Follower(coordinator, roster, work).run();
}

const succeeded = (results: StreamResult[]): boolean => results.every(({ status }) => status === 'succeeded');

class Follower {
  private readonly totals = new Map<string, StreamResult>();
  /** The loop that each stream is in. */
  private readonly loops = new Map<string, Promise<void>>();
  private readonly over: LinkedAbortController;
  private readonly turns: LimitFunction;
  private readonly quiet: Observer;

  constructor(
    private readonly coordinator: Coordinator,
    private roster: Roster,
    private readonly work: StreamWork,
  ) {
    this.over = new LinkedAbortController(coordinator.stop);
    this.turns = pLimit(coordinator.channels.concurrency);
    this.quiet = quieted(coordinator.observer);
  }

  async run(): Promise<StreamResult[]> {
    const { stop, job } = this.coordinator;
    const { signal } = this.over;
    do {
      for (const name of this.roster.streams) this.begin(this.unitOf(name));
      // A fault here also meets the streams, which wait it out or report it.
      await pauseFor(MOST_IDLE, signal)
        .then(() => this.relist())
        .catch(() => undefined);
    } while (!signal.aborted);
    await Promise.all(this.loops.values());

    const results = this.roster.streams.flatMap((name) => this.totals.get(name) ?? []);
    const stopped = stop.aborted && outcomeOf(stop.reason, stop, job.redact);
    return results.map((result) =>
      stopped && result.status === 'succeeded' ? { ...result, ...stopped } : result,
    );
  }

  /** The streams that take their turns together with `name`. None, once the job no longer has it. */
  private unitOf(name: string): string[] {
    const { streams, groups } = this.roster;
    const group = groups.get(name);
    return streams.filter((each) => (group ? group.scripts.has(each) : each === name));
  }

  private begin(unit: string[]): void {
    if (unit.some((name) => this.loops.has(name))) return;
    const loop = this.repeat(unit).finally(() => {
      for (const name of unit) this.loops.delete(name);
    });
    for (const name of unit) this.loops.set(name, loop);
  }

  /** Never rejects. */
  private async repeat(unit: string[]): Promise<void> {
    const { signal } = this.over;
    const isCurrent = (): boolean => String(this.unitOf(unit[0]!)) === String(unit);
    const lookout = new Lookout(signal);
    // Even if another stream has failed already, as in any run.
    let results = await this.turn(unit, lookout);
    if (!succeeded(results)) {
      this.over.abort();
      return;
    }
    this.coordinator.observer.log('info', `Following ${unit.join(', ')}.`);
    while (succeeded(results)) {
      await lookout.wait();
      if (signal.aborted || !isCurrent()) return;
      results = await this.turn(unit, lookout);
    }
    // A collection that a glob no longer matches is no failure of a run either.
    if (!signal.aborted) await this.relist().catch(() => undefined);
    if (isCurrent()) this.over.abort();
  }

  private async turn(unit: string[], lookout: Lookout): Promise<StreamResult[]> {
    const { coordinator, totals } = this;
    const work: StreamWork = async (delivery, request) => {
      await this.work(delivery, request);
      lookout.watch(delivery);
    };
    const results = await this.turns(() => {
      // What was asked for once, such as --full, is not done again.
      const options = {
        ...coordinator.options,
        full: false,
        purge: false,
        backfill: undefined,
        adoptState: false,
      };
      const isFirst = unit.some((name) => !totals.has(name));
      const turn = isFirst ? coordinator : { ...coordinator, options, observer: this.quiet };
      return runStreams(turn, unit, this.roster.groups, work);
    });
    for (const result of results) totals.set(result.stream, addTurn(totals.get(result.stream), result));
    return results;
  }

  private async relist(): Promise<void> {
    const { store, job, options, observer } = this.coordinator;
    const context = { ...this.coordinator, stop: this.over.signal };
    const streams = await connectReaders(context);
    this.roster = { streams, groups: await findGroups(context, streams) };
    for (const name of this.totals.keys()) {
      if (streams.includes(name)) continue;
      this.totals.delete(name);
      observer.log('warn', `The source no longer has ${name}, and its rows stay as they are.`, {
        stream: name,
      });
    }
    if (options.stream === undefined) await listStreams(store, job.name, streams);
  }
}
