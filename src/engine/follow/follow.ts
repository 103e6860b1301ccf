// `sync run --follow`: repeats the work of a run under one lock. Each iteration inspects its streams again, so it notices
// and refuses whatever a run would.
import { isDeepStrictEqual } from 'node:util';
import pLimit, { type LimitFunction } from 'p-limit';
import { listStreams } from '../inspect/connect.js';
import type { Coordinator } from '../run/coordinator.js';
import type { StreamGroup } from '../run/load-step.js';
import { runGroups, type StreamWork } from '../run/streams.js';
import { recordSuccesses } from '../run/successes.js';
import { LinkedAbortController, pauseFor } from '../runtime/abort.js';
import { outcomeOf, type StreamResult } from '../runtime/result.js';
import { mergeSchemaChanges, newSchemaChanges } from '../runtime/schema-changes.js';
import { groupStreams } from '../scripts/groups.js';
import { ChangePoller, MAX_IDLE_TIME } from './change-poller.js';
import { rateLimited } from './log-limiter.js';
import { addIteration } from './totals.js';

/** The job's streams as they were last listed. */
interface StreamSet {
  labels: string[];
  groups: StreamGroup[];
}

/** Ends when it is stopped, or when a stream has failed and the others have finished their iterations. */
export function follow(
  coordinator: Coordinator,
  streams: StreamSet,
  work: StreamWork,
): Promise<StreamResult[]> {
  return new Follower(coordinator, streams, work).run();
}

const allSucceeded = (results: StreamResult[]): boolean =>
  results.every(({ status }) => status === 'succeeded');

class Follower {
  private readonly totals = new Map<string, StreamResult>();
  /** By label. The streams of a group share one loop. */
  private readonly loops = new Map<string, Promise<void>>();
  private readonly ending: LinkedAbortController;
  private readonly limit: LimitFunction;
  /** For every iteration after a stream's first. */
  private readonly repeating: Coordinator;

  constructor(
    private readonly coordinator: Coordinator,
    private streams: StreamSet,
    private readonly work: StreamWork,
  ) {
    const { context, executor } = coordinator;
    this.ending = new LinkedAbortController(context.stop);
    this.limit = pLimit(executor.slots.concurrency);
    // What was asked for once, such as --full, is not done again.
    const options = { ...context.options, full: false, purge: false, backfill: undefined, adoptState: false };
    this.repeating = {
      ...coordinator,
      context: { ...context, options, observer: rateLimited(context.observer) },
    };
  }

  async run(): Promise<StreamResult[]> {
    const { stop, job } = this.coordinator.context;
    const { signal } = this.ending;
    do {
      for (const { labels } of this.streams.groups) this.startLoop(labels);
      // An error here is ignored, because the streams meet it too, and retry or report it.
      await pauseFor(MAX_IDLE_TIME, signal)
        .then(() => this.listStreamsAgain())
        .catch(() => undefined);
    } while (!signal.aborted);
    await Promise.all(this.loops.values());

    const results = this.streams.labels.flatMap((label) => this.totals.get(label) ?? []);
    const stopped = stop.aborted && outcomeOf(stop.reason, stop, job.redact);
    return results.map((result) =>
      stopped && result.status === 'succeeded' ? { ...result, ...stopped } : result,
    );
  }

  /** Undefined once the job no longer has a group of exactly these streams. */
  private findGroup(labels: string[]): StreamGroup | undefined {
    return this.streams.groups.find((group) => isDeepStrictEqual(group.labels, labels));
  }

  private startLoop(labels: string[]): void {
    if (labels.some((label) => this.loops.has(label))) return;
    const loop = this.loop(labels).finally(() => {
      for (const label of labels) this.loops.delete(label);
    });
    for (const label of labels) this.loops.set(label, loop);
  }

  /** Never rejects. */
  private async loop(labels: string[]): Promise<void> {
    const { signal } = this.ending;
    const poller = new ChangePoller(signal);
    // As in any run, a stream gets its first iteration even if another stream has failed already.
    let results = await this.iterate(this.findGroup(labels)!, poller);
    if (!allSucceeded(results)) {
      this.ending.abort();
      return;
    }
    this.coordinator.context.observer.log('info', `Following ${labels.join(', ')}.`);
    while (allSucceeded(results)) {
      await poller.wait();
      const group = this.findGroup(labels);
      if (signal.aborted || !group) return;
      results = await this.iterate(group, poller);
    }
    // The streams are listed again first, because a dropped collection ends only its own loop, and not the run.
    if (!signal.aborted) await this.listStreamsAgain().catch(() => undefined);
    if (this.findGroup(labels)) this.ending.abort();
  }

  private async iterate(group: StreamGroup, poller: ChangePoller): Promise<StreamResult[]> {
    const { totals } = this;
    const work: StreamWork = async (run, request) => {
      // A follower holds the job even while nothing changes, so that a second host stands by.
      await this.coordinator.writeGuard.beforeChange();
      await this.work(run, request);
      poller.watch(run);
    };
    const isFirst = group.labels.some((label) => !totals.has(label));
    const results = await this.limit(() =>
      runGroups(isFirst ? this.coordinator : this.repeating, [group], work),
    );
    await recordSuccesses(this.coordinator, this.streams.labels, results);
    await this.tellSchemaChanges(results);
    for (const result of results) totals.set(result.stream, addIteration(totals.get(result.stream), result));
    return results;
  }

  /** The run has no end to wait for, so hooks get each change after the first iteration that has it, and only then. */
  private async tellSchemaChanges(results: StreamResult[]): Promise<void> {
    const news = results.flatMap((result) => {
      if (result.schemaChanges.length === 0) return [];
      const known = this.totals.get(result.stream)?.schemaChanges ?? [];
      const schemaChanges = newSchemaChanges(known, mergeSchemaChanges([...known, ...result.schemaChanges]));
      return { ...result, schemaChanges };
    });
    const warnings = await this.coordinator.afterSchemaChange(news);
    results[0]?.warnings.push(...warnings);
  }

  private async listStreamsAgain(): Promise<void> {
    const { stateManager } = this.coordinator;
    const context = { ...this.coordinator.context, stop: this.ending.signal };
    const labels = await listStreams(context);
    this.streams = { labels, groups: await groupStreams(context, labels) };
    for (const label of this.totals.keys()) {
      if (labels.includes(label)) continue;
      this.totals.delete(label);
      context.observer.log('warn', `The source no longer has ${label}, and its rows stay as they are.`, {
        stream: label,
      });
    }
    if (context.options.stream === undefined) await stateManager.saveStreamList(labels);
  }
}
