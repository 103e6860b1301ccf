// The form that all checks of a stream have.
import { isBefore } from '../../../plugin/cursor.js';
import { applyRules, type Finding, type Rule } from '../../../plugin/errors.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import type { StateReader } from '../../../plugin/state/store.js';
import { cursorWatermark, type StreamState } from '../../../state/schema.js';
import type { Plugins } from '../../runtime/plugin-instances.js';
import { retryReadOnly } from '../../runtime/retry.js';
import type { LoadStepFacts, StreamCheck, StreamFacts, Target, TargetFacts } from '../inspection.js';
import type { TargetWithOldRows } from '../old-rows/judge.js';
import type { Sampler } from '../sampler.js';

/** What a check gets. */
export interface CheckFacts extends StreamFacts {
  targets: TargetWithOldRows[];
  /** What was found by matching the saved state with the job and its destinations. */
  stateFindings: Finding[];
  loadStep: LoadStepFacts | undefined;
  executorCheck: StreamCheck | undefined;
  store: StateReader;
  plugins: Plugins;
  sampler: Sampler;
  /** A costly check puts its result here. The state keeps it, so that the next run can do less. */
  remembered: Pick<StreamState, 'hiddenFields' | 'checkedFields'>;
}

export type Check = (facts: CheckFacts) => Finding[] | Promise<Finding[]>;

/** Makes a check of rules for the whole stream. */
export function streamRules(rules: Rule<StreamFacts>[]): Check {
  return (facts) => applyRules(rules, facts);
}

/** Makes a check of rules that are applied to each target. */
export function targetRules(rules: Rule<TargetFacts>[]): Check {
  return (facts) =>
    facts.targets.flatMap((target) => {
      const willBeEmptied =
        target.oldRows.startsPurge === true ||
        (isLoadStepPending(facts) && target.preparation.removes === 'all');
      return applyRules(rules, { ...facts, target, willBeEmptied });
    });
}

/** Tries a check that asks a server again after a transient error. */
export function withRetry(check: Check): Check {
  return (facts) => retryReadOnly(facts.retryPolicy, async () => check(facts));
}

function isLoadStepPending({ loadStep, state }: CheckFacts): boolean {
  return loadStep?.isPending(state) ?? false;
}

/** Whether a load step that has yet to run may fix a finding of `rule`. The rule is then checked after that step. */
export function isDeferred(facts: CheckFacts, { preparation }: Target, rule: string): boolean {
  return isLoadStepPending(facts) && preparation.deferredRules.includes(rule);
}

/** A remembered result holds as long as this digest stays the same. `subject` is what the check looks for. */
export function hashCheckedJob({ state, pipeline }: StreamFacts, subject: unknown): string {
  return jsonHash([subject, state.destinations.map(({ mapping }) => mapping), pipeline.accept]);
}

/**
 * How much a check of field names must read. It takes a full sample if the job has changed, or if the run reads old
 * documents. Other runs look only at the newest documents, and a run with nothing new to copy reads none.
 */
export function chooseSample(facts: StreamFacts, isRemembered: boolean): 'full' | 'newest' | 'none' {
  const { state, options, survey, thorough } = facts;
  const readsOldDocuments =
    state.watermark === null || options.full === true || options.backfill !== undefined;
  if (thorough || !isRemembered || readsOldDocuments) return 'full';
  const watermark = cursorWatermark(state);
  const bound = survey.cursor?.bound;
  const isIdle =
    state.plans.length === 0 && watermark !== undefined && bound !== undefined && !isBefore(watermark, bound);
  return isIdle ? 'none' : 'newest';
}
