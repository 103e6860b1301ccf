// The list of the engine's checks of a stream. Their findings are joined with those of its reader and its writers.
import { applyRules, type Finding } from '../../../plugin/errors.js';
import type { StreamState } from '../../../state/schema.js';
import type { Context } from '../../runtime/context.js';
import { retryReadOnly } from '../../runtime/retry.js';
import { neededFieldFindings } from '../hiding/needed-fields.js';
import { unnamedKeyFindings } from '../hiding/unnamed-key.js';
import type { InspectOptions, StreamFacts, Target, TargetFacts } from '../inspection.js';
import type { JudgedTarget } from '../old-rows/judge.js';
import { otherJobFindings } from '../other-jobs.js';
import { takeOverFindings } from '../takeover.js';
import { DUPLICATE_RULES } from './duplicates.js';
import { checkExpectedFields } from './expected-fields.js';
import { checkHiddenFields } from './hidden-fields.js';
import { isHarmlessRepeat } from './key-checks.js';
import { STREAM_RULES } from './stream-rules.js';
import { TARGET_RULES } from './target-rules.js';

interface StreamToCheck extends StreamFacts {
  targets: JudgedTarget[];
  /** What was found by matching the saved state with the job and its destinations. */
  stateFindings: Finding[];
}

interface Checked {
  findings: Finding[];
  /** What the state keeps, so that the next run can skip costly checks. */
  remembered: Partial<Pick<StreamState, 'passed' | 'hiddenFields' | 'checkedFields'>>;
}

/** The findings are in the order in which the user sees them. The job's `accept` is not applied yet. */
export async function checkStream(
  context: Context,
  stream: StreamToCheck,
  { loadStep, checkStream: executorCheck }: InspectOptions,
): Promise<Checked> {
  const { targets, state, passed, options } = stream;
  // What a load step has yet to change is checked after it has run.
  const isPending = loadStep?.isPending(state) ?? false;
  const isDeferred = ({ preparation }: Target, rule: string): boolean =>
    isPending && preparation.deferredRules.includes(rule);
  const targetFacts = (target: JudgedTarget): TargetFacts => ({
    ...stream,
    target,
    willBeEmptied: target.oldRows.startsPurge || (isPending && target.preparation.removes === 'all'),
  });

  const skipped = targets
    .filter((target) => isDeferred(target, 'column-missing'))
    .map(({ node }) => node.name);
  const fields = await checkFields(context, stream, skipped);
  return {
    findings: [
      ...stream.findings.filter((finding) => !isHarmlessRepeat(finding, stream, targets)),
      ...targets.flatMap((target) =>
        target.destination.findings.filter(({ rule }) => !isDeferred(target, rule)),
      ),
      ...neededFieldFindings(stream),
      ...fields.findings,
      ...targets.flatMap((target) => unnamedKeyFindings(stream, target)),
      ...targets.flatMap(({ oldRows }) => oldRows.findings),
      // A run with --full writes the old rows again, so a changed mapping is no finding for it.
      ...stream.stateFindings.filter(({ rule }) => !(options.full && rule === 'mapping-changed')),
      ...takeOverFindings(stream, targets, state),
      ...applyRules(STREAM_RULES, stream),
      ...(await otherJobFindings(context.store, stream, targets)),
      ...((await loadStep?.checkStream(stream)) ?? []),
      ...targets.flatMap((target) => applyRules([...TARGET_RULES, ...DUPLICATE_RULES], targetFacts(target))),
      ...((await executorCheck?.(stream)) ?? []),
    ],
    remembered: { ...fields.remembered, passed: passed.length > 0 ? passed : undefined },
  };
}

/** Compares the field names in the job with those in a sample of the documents. */
async function checkFields(context: Context, stream: StreamToCheck, skipped: string[]): Promise<Checked> {
  const { targets, state, thorough, retryPolicy } = stream;
  const hidden = await retryReadOnly(retryPolicy, () =>
    checkHiddenFields(context, stream, targets, state, thorough),
  );
  const expected = await retryReadOnly(retryPolicy, () =>
    checkExpectedFields(context, stream, { targets, skipped, state, thorough }),
  );
  return {
    findings: [...hidden.findings, ...expected.findings],
    remembered: { hiddenFields: hidden.remembered, checkedFields: expected.remembered },
  };
}
