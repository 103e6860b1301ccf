import type { CollectorPlugin, Fingerprints } from '../plugin/collector.js';
import type { Areas } from '../state/areas.js';
import { PlanFingerprints } from './fingerprints.js';

const KEYS = ['counted before', 'counted now'];

/**
 * The documents of the overlap that a stream's stateful nodes have had. A crash drops the ordinary fingerprints,
 * and the overlap is sent again. These are kept in the engine's private area, and so roll back as those nodes do.
 */
export class Counted {
  /** What was collected beyond the last exact position. */
  private held: Fingerprints[] = [];

  private constructor(
    private readonly areas: Areas,
    private readonly maps: PlanFingerprints,
  ) {}

  /** With `afresh`, what earlier plans have counted is to be counted again. */
  static async load(areas: Areas, plugin: CollectorPlugin, afresh: boolean): Promise<Counted> {
    const entries = await areas.recall('', KEYS);
    const [before, now] = KEYS.map((name) => entries.find(({ key }) => key === name)?.bytes);
    return new Counted(areas, new PlanFingerprints(plugin, afresh ? undefined : before, now));
  }

  /** For a task that starts now, from its last exact position. */
  start(): Fingerprints {
    this.held = [];
    return this.maps.delivered ?? '';
  }

  hold(fingerprints: Fingerprints | undefined): void {
    if (fingerprints) this.held.push(fingerprints);
  }

  /** To be called whenever the private areas are released. */
  release(): void {
    if (this.held.length === 0) return;
    for (const each of this.held.splice(0)) this.maps.record(each);
    this.set(this.maps.delivered, this.maps.collected);
  }

  /** To be called with the plan's commit. */
  finish(): void {
    this.set(this.maps.collected, undefined);
  }

  private set(...values: (Fingerprints | undefined)[]): void {
    this.areas.hold(KEYS.map((key, index) => ({ node: '', key, bytes: values[index] })));
    this.areas.release();
  }
}
