// Streams with preSql or postSql: check all, preSql, write all, postSql.
import pLimit from 'p-limit';
import { SyncError } from '../../plugin/errors.js';
import { formatList } from '../../plugin/helpers/text.js';
import { loadStream } from '../../state/store/revisions.js';
import { hasFinished, mustEndFirst, startsOver } from '../../state/rules/load-cycle.js';
import type { Coordinator } from './coordinator.js';
import { type Group, statementsOf } from '../scripts/groups.js';
import { type Inspection, standingOf } from '../inspect/inspect.js';
import { emptyStreamResult, type StreamResult } from '../runtime/result.js';
import { admit, deliver, examine, settle, type StreamWork } from './run-stream.js';
import { openRound, runPostSql, runPreSql } from '../scripts/load-step.js';

/** Never rejects. `streams` are those of the group that the command covers. */
export async function runGroup(
  coordinator: Coordinator,
  group: Group,
  streams: string[],
  work: StreamWork,
): Promise<StreamResult[]> {
  const run = new GroupRun(coordinator, group, streams);
  await run.perform(work).catch((error: unknown) => {
    run.fail(error);
  });
  return [...run.results.values()];
}

class GroupRun {
  readonly results: Map<string, StreamResult>;
  private touched = false;

  constructor(
    private readonly coordinator: Coordinator,
    private readonly group: Group,
    streams: string[],
  ) {
    this.results = new Map(streams.map((name) => [name, emptyStreamResult(name)]));
  }

  async perform(work: StreamWork): Promise<void> {
    const { coordinator, group } = this;
    const { dryRun } = coordinator.options;
    let members = await this.examine();
    if (!dryRun && mustEndFirst(members.map(standingOf))) {
      await this.touch();
      for (const member of members) this.resultOf(member).resumed = true;
      await runPostSql(coordinator, group, members);
      members = await this.examine();
    }

    members = await this.admit(members);
    if (members.length === 0) return;
    await this.touch();
    await coordinator.beforeRead();
    members = await this.open(members);
    await pLimit(coordinator.channels.concurrency).map(members, (member) => this.deliver(member, work));
    if (!dryRun && (await this.haveFinished(members))) await runPostSql(coordinator, group, members);
  }

  /** Ends every stream that has not ended by a fault of its own. */
  fail(error: unknown): void {
    for (const result of this.going()) settle(this.coordinator, result, error, this.touched);
  }

  private async open(inspected: Inspection[]): Promise<Inspection[]> {
    const { coordinator, group } = this;
    let members = inspected;
    if (members.every(({ state }) => state.round)) return members;
    if (statementsOf(group, 'preSql').length > 0 && !coordinator.options.dryRun) {
      if (startsOver(members.map(standingOf))) await runPreSql(coordinator, group, members);
      // The first look took on trust what preSql would do. Its warnings stand, such as of a discarded plan.
      const earlier = new Map(members.map(({ label, findings }) => [label, findings]));
      members = (await this.admit(await this.examine(true))).map((each) => ({
        ...each,
        findings: [
          ...earlier.get(each.label)!.filter(({ rule }) => rule.startsWith('state-')),
          ...each.findings,
        ],
      }));
    }
    return openRound(coordinator, members);
  }

  private async deliver(member: Inspection, work: StreamWork): Promise<void> {
    const { coordinator } = this;
    const result = this.resultOf(member);
    if (coordinator.options.dryRun || member.pipeline.incremental || !hasFinished(standingOf(member))) {
      await deliver(coordinator, member, result, work).catch((error: unknown) => {
        settle(coordinator, result, error, true);
      });
      return;
    }
    // A second copy would need preSql again, and that would erase what the others have written.
    const warning =
      'An earlier run copied this stream, and this one finishes those grouped with it. Its changes since come with the next run.';
    result.resumed = true;
    result.warnings.push(warning);
    coordinator.observer.log('warn', warning, { stream: result.stream });
  }

  private async haveFinished(members: Inspection[]): Promise<boolean> {
    for (const member of members) {
      const { state } = await loadStream(this.coordinator.store, member.saved.key);
      if (this.resultOf(member).status !== 'succeeded' || !hasFinished({ ...standingOf(member), state }))
        return false;
    }
    return members.length > 0;
  }

  private examine(afterPreSql = false): Promise<Inspection[]> {
    const { coordinator, group } = this;
    return this.keep(
      this.going(),
      (each) => each,
      (result) => examine(coordinator, result, { group, afterPreSql }),
    );
  }

  private admit(members: Inspection[]): Promise<Inspection[]> {
    return this.keep(
      members,
      (each) => this.resultOf(each),
      (member) => {
        admit(this.coordinator, member);
        return member;
      },
    );
  }

  /** Those for which `step` succeeds. Full copies go on only all together, or preSql would erase the rest for good. */
  private async keep<Item>(
    items: Item[],
    resultOf: (item: Item) => StreamResult,
    step: (item: Item) => Inspection | Promise<Inspection>,
  ): Promise<Inspection[]> {
    const { coordinator, group } = this;
    const kept = await pLimit(coordinator.channels.concurrency).map(items, async (item) => {
      try {
        return [await step(item)];
      } catch (error) {
        settle(coordinator, resultOf(item), error, this.touched);
        return [];
      }
    });
    coordinator.stop.throwIfAborted();
    const absent = [...group.scripts.keys()].filter((name) => this.results.get(name)?.status !== 'succeeded');
    if (group.isIncremental || absent.length === 0) return kept.flat();
    throw SyncError.refused(
      `It shares a table or a preSql or postSql statement with ${formatList(absent)}, and they are only copied together.`,
      coordinator.options.stream === undefined ? undefined : 'Run without --stream.',
    );
  }

  private async touch(): Promise<void> {
    this.touched = true;
    await this.coordinator.recordStart();
  }

  private going(): StreamResult[] {
    return [...this.results.values()].filter(({ status }) => status === 'succeeded');
  }

  private resultOf({ label }: Inspection): StreamResult {
    return this.results.get(label)!;
  }
}
