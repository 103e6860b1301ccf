import { loadCollector } from '../../job/plugins/registry.js';
import type { CheckpointManager } from '../../state/manager/checkpoint-manager.js';
import type { StateManager } from '../../state/manager/state-manager.js';
import type { StreamState } from '../../state/schema.js';
import { publicCursor } from '../../state/store/disclosure.js';
import type { Executor } from '../executors/executor.js';
import { whyReplayDuplicates } from '../inspect/checks/duplicates.js';
import { buildDisclosure, hidesKey } from '../inspect/hiding.js';
import type { Inspection } from '../inspect/inspection.js';
import type { Context } from '../runtime/context.js';
import { addWarning, type StreamResult } from '../runtime/result.js';
import type { Throttle } from '../runtime/throttle.js';
import type { Coordinator } from './coordinator.js';
import { Dispatcher } from './dispatcher.js';
import { type PreparedStream, prepareTargets } from './prepare-targets.js';
import { SchemaEvents } from './schema-events.js';
import { stateOwners } from './task-builder.js';

/** One stream while it is being written. It joins the parts that a command's `StreamWork` uses. */
export class StreamRun {
  readonly context: Context;
  readonly stateManager: StateManager;
  readonly executor: Executor;
  readonly throttle: Throttle;
  readonly dispatcher: Dispatcher;

  private constructor(
    coordinator: Coordinator,
    readonly inspection: PreparedStream,
    readonly checkpoints: CheckpointManager,
    readonly result: StreamResult,
  ) {
    this.context = coordinator.context;
    this.stateManager = coordinator.stateManager;
    this.executor = coordinator.executor;
    this.throttle = coordinator.throttle;
    this.dispatcher = new Dispatcher(coordinator, inspection, checkpoints, result);
  }

  /** This is the first step that changes anything: it creates what the destinations lack. */
  static async open(
    coordinator: Coordinator,
    inspection: Inspection,
    result: StreamResult,
  ): Promise<StreamRun> {
    const { context, stateManager } = coordinator;
    const { saved, keepsFingerprints, shapes, survey } = inspection;
    await stateManager.saveDisclosure(saved.key, buildDisclosure(inspection));
    if (inspection.targets.some(({ destination }) => destination.statements.length > 0))
      await coordinator.writeGuard.beforeChange();
    const prepared = await prepareTargets(context, inspection).finally(() => {
      new SchemaEvents(context, inspection, result).takeColumnChanges();
    });
    const checkpoints = await stateManager.openStream({
      saved,
      state: prepared.state,
      keepsFingerprints,
      generationFloor: prepared.generationFloor,
      stateOwners: stateOwners(inspection),
      maxPluginStateBytes: context.job.state.maxAreaBytes,
      hidesKey: hidesKey(shapes.values()),
      cursor: survey.cursor,
      collector: await loadCollector(),
    });
    return new StreamRun(coordinator, prepared, checkpoints, result);
  }

  get state(): StreamState {
    return this.checkpoints.state;
  }

  warn(text: string): void {
    addWarning(this.context, this.result, text);
  }

  /** Announces documents that are about to be read. */
  expect(documents: number): void {
    this.context.observer.progress(0, documents);
    this.executor.expect(documents);
  }

  /** Must be called however the work has ended. */
  async close(): Promise<void> {
    const { inspection, checkpoints, result, state } = this;
    // The mark of a clean stop lets the next run resume into a destination that would keep a repeated row twice.
    const needsMark =
      state.plans.length > 0 && inspection.targets.some((each) => whyReplayDuplicates(each) !== null);
    // Without the mark the next run is only more careful, so a failure to save it must not hide why this run ended.
    if (needsMark && !this.dispatcher.mayRepeatRows) await checkpoints.saveCleanStop().catch(() => undefined);
    result.watermark = publicCursor(state.watermark, buildDisclosure(inspection));
    result.unresolvedRejects = checkpoints.rejects.unresolved.length;
  }
}
