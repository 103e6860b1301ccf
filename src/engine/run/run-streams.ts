import pLimit from 'p-limit';
import type { Coordinator } from './coordinator.js';
import type { Group } from '../scripts/groups.js';
import type { StreamResult } from '../runtime/result.js';
import { runGroup } from './streams.js';
import { runStream, type StreamWork } from './run-stream.js';

/** Runs each stream alone or with its group, and gives the results in the order of `streams`. */
export async function runStreams(
  coordinator: Coordinator,
  streams: string[],
  groups: Map<string, Group>,
  work: StreamWork,
): Promise<StreamResult[]> {
  // Rejects and repairs are sent into the table as it is, and no statement runs around that.
  const unitOf = (name: string): Group | string =>
    coordinator.options.byKeyOnly ? name : (groups.get(name) ?? name);
  const results = await pLimit(coordinator.channels.concurrency).map(
    new Set(streams.map(unitOf)),
    async (unit) =>
      typeof unit === 'string'
        ? runStream(coordinator, unit, work, groups.get(unit))
        : runGroup(
            coordinator,
            unit,
            streams.filter((name) => unit.scripts.has(name)),
            work,
          ),
  );
  const byName = new Map(results.flat().map((result) => [result.stream, result]));
  return streams.map((name) => byName.get(name)!);
}
