import { loadCollector } from '../../job/plugins/registry.js';
import type { CollectorPlugin, FingerprintMap, Fingerprints } from '../../plugin/state/collector.js';
import type { Areas } from './plugin-state.js';
import { planIn } from '../rules/commit.js';
import { cursorMark } from '../schema.js';
import { windowStart } from '../rules/window.js';
import type { Assignment } from '../../engine/run/task-builder.js';
import type { StreamRun } from '../../engine/run/stream-run.js';
import { PlanFingerprints } from './fingerprints.js';

const KEYS = ['counted before', 'counted now'];

async function recall(areas: Areas): Promise<(Fingerprints | undefined)[]> {
  const entries = await areas.recall('', KEYS);
  return KEYS.map((name) => entries.find(({ key }) => key === name)?.bytes);
}

function save(areas: Areas, values: (Fingerprints | undefined)[]): void {
  areas.hold(KEYS.map((key, index) => ({ node: '', key, bytes: values[index] })));
  areas.release();
}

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
    const [before, now] = await recall(areas);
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
    save(this.areas, [this.maps.delivered, this.maps.collected]);
  }

  /** To be called with the plan's commit. */
  finish(): void {
    save(this.areas, [this.maps.collected]);
  }
}

/** For documents that are sent by key. A corrected one lies in the next window too, and must be a repeat there. */
export async function counting(
  { inspection, state, areas }: StreamRun,
  assignment: Assignment,
): Promise<Assignment> {
  const { cursor } = inspection.surveyed;
  if (!inspection.isStateful || !cursor) return assignment;
  const plan = planIn(state, 'ordinary');
  const overlap = plan ? (plan.from ?? plan.overlap) : windowStart(cursorMark(state), cursor);
  const collect = { cursor: { field: cursor.field, type: cursor.type, overlap }, processed: '' };
  const plugin = await loadCollector();
  const saved = await recall(areas);
  let maps: FingerprintMap[];
  return {
    ...assignment,
    describe() {
      // What a failed attempt has sent is rolled back.
      maps = saved.map((each) => plugin.fingerprints(each));
      return { ...assignment.describe(), collect };
    },
    onCollected(collected) {
      for (const map of maps) map.merge(collected.processed ?? '');
      assignment.onCollected?.(collected);
    },
    onDone() {
      save(
        areas,
        maps.map((map) => map.toString()),
      );
      assignment.onDone?.();
    },
  };
}
