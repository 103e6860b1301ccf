// `initial: destination` starts a job at the greatest cursor value in its destinations. That value does not prove that
// the rows below it are there, since a load does not go in the cursor's order and may have been interrupted.
import { type CursorValue, isBefore } from '../../plugin/cursor.js';
import type { Finding } from '../../plugin/errors.js';
import type { StreamState } from '../../state/schema.js';
import { type InspectedSource, type Target, whyNotComparable } from './inspection.js';

function isAsked({ pipeline }: InspectedSource, state: StreamState): boolean {
  return pipeline.incremental?.initial === 'destination' && state.watermark === null && !state.partlyLoaded;
}

/** Why a destination that has rows must be loaded from the start, if it must. */
function obstacleToTakingOver({ destination }: Target): string | undefined {
  const { endpoint, empty, isOwn } = destination;
  if (empty) return undefined;
  if (!destination.greatestCursor)
    return `the writer cannot tell the greatest cursor value in ${endpoint.name}`;
  return isOwn
    ? `this job filled ${endpoint.name}, and no state shows that its load was finished`
    : undefined;
}

export function takeOverFindings(
  source: InspectedSource,
  targets: readonly Target[],
  state: StreamState,
): Finding[] {
  if (!isAsked(source, state)) return [];
  return targets.flatMap((target): Finding[] => {
    const { endpoint, exists, empty, isOwn } = target.destination;
    const obstacle = obstacleToTakingOver(target);
    const rule = 'initial-destination';
    if (obstacle) {
      const message = `\`initial: destination\` has no effect and everything is read, because ${obstacle}.`;
      return [{ level: 'warning', rule, message, fix: 'To read less, give `initial` a value.' }];
    }
    // If this load were interrupted and its state lost, nothing could tell its rows from those of a finished one.
    if (!exists || !empty || isOwn || whyNotComparable(source, target) === undefined) return [];
    const message = `\`initial: destination\` has nothing to take over, since ${endpoint.name} is empty. After an interrupted load it could skip documents.`;
    return [{ level: 'fatal', rule, message, fix: 'Remove `initial`.' }];
  });
}

/** The greatest cursor value that every destination has come to, if the run is to start there. */
export async function takeOverPoint(
  source: InspectedSource,
  targets: readonly Target[],
  state: StreamState,
  { field, bound }: { field: string; bound: CursorValue | undefined },
): Promise<CursorValue | undefined> {
  if (!isAsked(source, state) || bound === undefined || targets.some(obstacleToTakingOver)) return undefined;
  const values = await Promise.all(
    targets.map(async ({ destination }) => destination.greatestCursor?.(field, bound)),
  );
  return values.reduce((a, b) => (a === undefined || b === undefined ? undefined : isBefore(a, b) ? a : b));
}
