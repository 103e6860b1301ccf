// `initial: destination` starts a job at the greatest cursor value in its destinations. That value does not prove that
// the rows below it are there, since a load does not go in the cursor's order and may have been interrupted.
import { type CursorValue, isBefore } from '../../plugin/cursor.js';
import type { Rule } from '../../plugin/errors.js';
import type { StreamState } from '../../state/schema.js';
import { type InspectedSource, type Target, type TargetFacts, whyNotComparable } from './inspection.js';

function wantsTakeOver({ pipeline }: InspectedSource, state: StreamState): boolean {
  return pipeline.incremental?.initial === 'destination' && state.watermark === null && !state.partlyLoaded;
}

/** Why a destination that has rows must be loaded from the start, if it must. */
function whyNotTakeOver({ destination }: Target): string | undefined {
  const { endpoint, empty, isOwn } = destination;
  if (empty) return undefined;
  if (!destination.greatestCursor)
    return `the writer cannot tell the greatest cursor value in ${endpoint.name}`;
  return isOwn
    ? `this job filled ${endpoint.name}, and no state shows that its load was finished`
    : undefined;
}

export const TAKE_OVER_RULES: Rule<TargetFacts>[] = [
  {
    rule: 'initial-destination',
    level: 'warning',
    test(facts) {
      const whyNot = whyNotTakeOver(facts.target);
      if (!wantsTakeOver(facts, facts.state) || whyNot === undefined) return undefined;
      const message = `\`initial: destination\` has no effect and everything is read, because ${whyNot}.`;
      return { message, fix: 'To read less, give `initial` a value.' };
    },
  },
  {
    rule: 'initial-destination',
    level: 'fatal',
    test(facts) {
      const { endpoint, exists, empty, isOwn } = facts.target.destination;
      if (!wantsTakeOver(facts, facts.state) || !exists || !empty || isOwn) return undefined;
      // If this load were interrupted and its state lost, only a comparison could show that it was not finished.
      if (whyNotComparable(facts, facts.target) === undefined) return undefined;
      const message = `\`initial: destination\` has nothing to take over, since ${endpoint.name} is empty. After an interrupted load it could skip documents.`;
      return { message, fix: 'Remove `initial`.' };
    },
  },
];

/** The greatest cursor value that every destination has reached, if the run is to start there. */
export async function takeOverPoint(
  source: InspectedSource,
  targets: readonly Target[],
  state: StreamState,
  { field, bound }: { field: string; bound: CursorValue | undefined },
): Promise<CursorValue | undefined> {
  if (!wantsTakeOver(source, state) || bound === undefined || targets.some(whyNotTakeOver)) return undefined;
  const values = await Promise.all(
    targets.map(async ({ destination }) => destination.greatestCursor?.(field, bound)),
  );
  if (!values.every((value) => value !== undefined)) return undefined;
  return values.reduce((a, b) => (isBefore(a, b) ? a : b));
}
