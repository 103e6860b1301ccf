// The life cycle of a stream: inspect it, refuse it if a check fails, and load it. Streams go through this in groups,
// and a stream alone is a group of one.
import pLimit from 'p-limit';
import type { Finding } from '../../plugin/errors.js';
import type { LoadRequest } from '../../state/rules/window.js';
import { type Disclosure, loadDisclosure, publicCursor } from '../../state/store/disclosure.js';
import { loadStream } from '../../state/store/revisions.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { inspect } from '../inspect/inspect.js';
import { destinationNames, type Inspection } from '../inspect/inspection.js';
import { parseRequest } from '../plan/planner.js';
import { formatProblem, isFatal, refuseIfFatal } from '../runtime/findings.js';
import { addWarning, emptyStreamResult, outcomeOf, type StreamResult } from '../runtime/result.js';
import type { Coordinator } from './coordinator.js';
import type { GroupState, LoadStep, StreamGroup } from './load-step.js';
import { SchemaEvents } from './schema-events.js';
import { StreamRun } from './stream-run.js';

/** What a command does with a stream that has passed its checks. */
export type StreamWork = (run: StreamRun, request: LoadRequest) => Promise<void>;

/** Never rejects: a failure is in the result of its stream, and does not hold back the other groups. */
export async function runGroups(
  coordinator: Coordinator,
  groups: readonly StreamGroup[],
  work: StreamWork,
): Promise<StreamResult[]> {
  const limit = pLimit(coordinator.executor.slots.concurrency);
  return (await limit.map(groups, (group) => new GroupRun(coordinator, group).run(work))).flat();
}

class GroupRun {
  private readonly step: LoadStep;
  private readonly results: Map<string, StreamResult>;
  /** Once something may have been changed, a failure no longer counts as a refusal. */
  private hasStarted = false;

  constructor(
    private readonly coordinator: Coordinator,
    { labels, step }: StreamGroup,
  ) {
    this.step = step;
    this.results = new Map(labels.map((label) => [label, emptyStreamResult(label)]));
  }

  async run(work: StreamWork): Promise<StreamResult[]> {
    await this.runLifeCycle(work).catch((error: unknown) => {
      for (const label of this.runningLabels()) this.recordFailure(label, error);
    });
    return [...this.results.values()];
  }

  private async runLifeCycle(work: StreamWork): Promise<void> {
    const { coordinator, step } = this;
    const { context, stateManager } = coordinator;
    const group = (members: Inspection[]): GroupState => ({ members, context, stateManager });

    let members = await this.inspect();
    if (step.isUnfinished?.(members)) {
      await this.start();
      for (const { label } of members) this.result(label).resumed = true;
      await step.finish?.(group(members));
      members = await this.inspect();
    }

    members = this.refuseFailedStreams(members);
    if (members.length === 0) return;
    await this.start();
    await coordinator.beforeRead();
    if (await this.prepare(group(members))) members = await this.inspectAfterPreparing(members);
    members = (await step.begin?.(group(members))) ?? members;

    await this.inParallel(members, (member) =>
      this.load(member, work).catch((error: unknown) => {
        this.recordFailure(member.label, error);
      }),
    );
    const succeeded = members.length > 0 && members.every(({ label }) => this.isRunning(label));
    if (succeeded && (await step.isLoaded?.(group(members)))) await step.finish?.(group(members));
  }

  /** Inspects the streams that are still running. One whose inspection fails ends here. */
  private async inspect({ hasPrepared = false } = {}): Promise<Inspection[]> {
    const inspected = await this.inParallel(this.runningLabels(), (label) =>
      this.inspectStream(label, hasPrepared).catch((error: unknown) => {
        this.recordFailure(label, error);
        return undefined;
      }),
    );
    return this.goOnWith(inspected.filter((member) => member !== undefined));
  }

  /** Fills in the parts of the result that even a refused stream shows. */
  private async inspectStream(label: string, hasPrepared: boolean): Promise<Inspection> {
    const { context, executor, executorCheck } = this.coordinator;
    const { job, store, stop } = context;
    const result = this.result(label);
    const { reader, stream } = await job.pipeline(label);
    const { key, state } = await loadStream(store, { job: job.name, node: reader.name, stream });
    const showWatermark = (disclosure: Disclosure): void => {
      result.watermark = result.previousWatermark = publicCursor(state.watermark, disclosure);
    };
    // Until the stream is inspected, only the last run can tell whether a step hides the cursor.
    showWatermark(await loadDisclosure(store, key));
    stop.throwIfAborted();

    const loadStep = this.step.describe?.(label, hasPrepared);
    const inspection = await inspect(context, label, { loadStep, executorCheck });
    showWatermark(buildDisclosure(inspection));
    result.destination = destinationNames(inspection.targets);
    result.accepted = inspection.accepted;
    if (inspection.findings.some(isFatal)) return inspection;
    return { ...inspection, state: await executor.prepareStream(inspection) };
  }

  /** The load step may alter the destinations. Their changes are taken now, because the next inspection replaces them. */
  private async prepare(group: GroupState): Promise<boolean | undefined> {
    try {
      if (this.step.prepare) await this.coordinator.writeGuard.beforeChange();
      return await this.step.prepare?.(group);
    } finally {
      for (const member of group.members)
        new SchemaEvents(this.coordinator.context, member, this.result(member.label)).takeColumnChanges();
    }
  }

  /** Inspects the streams again, as `prepare` has left them. The first inspection's warnings about the state are kept. */
  private async inspectAfterPreparing(before: Inspection[]): Promise<Inspection[]> {
    const stateFindings = (label: string): Finding[] =>
      before.find((each) => each.label === label)!.findings.filter(({ rule }) => rule.startsWith('state-'));
    return this.refuseFailedStreams(await this.inspect({ hasPrepared: true })).map((member) => ({
      ...member,
      findings: [...stateFindings(member.label), ...member.findings],
    }));
  }

  /** Ends each stream that has a fatal finding, or that cannot do what the command asks. */
  private refuseFailedStreams(members: Inspection[]): Inspection[] {
    for (const member of members) {
      try {
        refuseIfFatal(member.findings);
        parseRequest(this.coordinator.context.options, member);
      } catch (error) {
        this.recordFailure(member.label, error);
      }
    }
    return this.goOnWith(members.filter(({ label }) => this.isRunning(label)));
  }

  private goOnWith(members: Inspection[]): Inspection[] {
    this.coordinator.context.stop.throwIfAborted();
    this.step.requireStreams?.(members.map(({ label }) => label));
    return members;
  }

  private async start(): Promise<void> {
    this.hasStarted = true;
    await this.coordinator.recordStart();
  }

  private async load(member: Inspection, work: StreamWork): Promise<void> {
    const { context } = this.coordinator;
    const result = this.result(member.label);
    const reasonToSkip = this.step.reasonToSkip?.(member);
    if (reasonToSkip !== undefined) {
      result.resumed = true;
      addWarning(context, result, reasonToSkip);
      return;
    }
    const run = await StreamRun.open(this.coordinator, member, result);
    try {
      for (const finding of member.findings) run.warn(formatProblem(finding));
      await work(run, parseRequest(context.options, member));
    } finally {
      await run.close();
    }
  }

  private recordFailure(label: string, error: unknown): void {
    const { job, stop, observer } = this.coordinator.context;
    const result = Object.assign(this.result(label), outcomeOf(error, stop, job.redact));
    if (this.hasStarted && result.errorKind === 'refused') result.errorKind = 'permanent';
    observer.log('debug', job.redact(String((error as Error).stack)), { stream: label });
  }

  private inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
    return pLimit(this.coordinator.executor.slots.concurrency).map(items, work);
  }

  private result(label: string): StreamResult {
    return this.results.get(label)!;
  }

  /** A result has the status `succeeded` until something fails. */
  private isRunning(label: string): boolean {
    return this.result(label).status === 'succeeded';
  }

  private runningLabels(): string[] {
    return [...this.results.keys()].filter((label) => this.isRunning(label));
  }
}
