import type { CollectorPlugin, FingerprintMap, Fingerprints } from '../../plugin/state/collector.js';
import type { PluginStateBuffer } from './plugin-state.js';

/** The engine keeps its own entries in the plugin state, under a name that no node can have. */
const ENGINE = '';
const EARLIER_PLANS = 'counted before';
const THIS_PLAN = 'counted now';

/**
 * The fingerprints of the documents in the overlap that a stream's stateful nodes have already processed.
 *
 * A crash drops the ordinary fingerprints, so the overlap is sent again, and a node would count it twice. These
 * fingerprints are kept in the plugin state, so after a crash they match exactly what the nodes have saved.
 */
export class ProcessedRows {
  /** What the running task has processed since its last position. */
  private held: Fingerprints[] = [];

  private constructor(
    private readonly pluginState: PluginStateBuffer,
    private readonly earlierPlans: FingerprintMap,
    private readonly thisPlan: FingerprintMap,
  ) {}

  /** With `startsOver`, the nodes are to process again what earlier plans have sent them. */
  static async load(
    pluginState: PluginStateBuffer,
    collector: CollectorPlugin,
    { startsOver }: { startsOver: boolean },
  ): Promise<ProcessedRows> {
    const entries = await pluginState.get(ENGINE, startsOver ? [THIS_PLAN] : [EARLIER_PLANS, THIS_PLAN]);
    const load = (name: string): FingerprintMap =>
      collector.fingerprints(entries.find(({ key }) => key === name)?.bytes);
    return new ProcessedRows(pluginState, load(EARLIER_PLANS), load(THIS_PLAN));
  }

  /** Returns the rows that a task which starts now must mark as repeats. */
  beginAttempt(): Fingerprints {
    this.held = [];
    return this.earlierPlans.toString();
  }

  hold(fingerprints: Fingerprints | undefined): void {
    if (fingerprints) this.held.push(fingerprints);
  }

  /** The task's position has caught up with the held rows. */
  release(): void {
    if (this.held.length === 0) return;
    for (const fingerprints of this.held.splice(0)) {
      this.earlierPlans.forget(fingerprints);
      this.thisPlan.merge(fingerprints);
    }
    this.store(this.earlierPlans, this.thisPlan);
  }

  /** The held rows were sent by key. They are repeats both for an unfinished plan and for the plan after it. */
  releaseOutsidePlan(): void {
    for (const fingerprints of this.held.splice(0)) {
      this.earlierPlans.merge(fingerprints);
      this.thisPlan.merge(fingerprints);
    }
    this.store(this.earlierPlans, this.thisPlan);
  }

  finishPlan(): void {
    this.store(this.thisPlan, undefined);
  }

  private store(earlierPlans: FingerprintMap, thisPlan: FingerprintMap | undefined): void {
    this.pluginState.hold([
      { node: ENGINE, key: EARLIER_PLANS, bytes: earlierPlans.toString() },
      { node: ENGINE, key: THIS_PLAN, bytes: thisPlan?.toString() },
    ]);
    this.pluginState.release();
  }
}
