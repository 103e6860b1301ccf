// Makes the engine's checks of one stream, and joins their findings with those of its reader and writers.
import { applyRules, type Finding } from '../../../plugin/errors.js';
import type { ScriptRunner } from '../../../plugin/writer.js';
import type { StreamState } from '../../../state/schema.js';
import { BRANCH_RULES } from './target-rules.js';
import type { Target } from '../targets.js';
import { type Facts, STREAM_RULES } from './stream-rules.js';
import { type Context, look, retryPolicy } from '../../runtime/context.js';
import { checkHiddenFields } from '../hiding/hidden-fields.js';
import { neededFieldFindings } from '../hiding/needed-fields.js';
import { unnamedKeyFindings } from '../hiding/unnamed-key.js';
import type { OldRows } from '../old-rows/judge.js';
import { takeOverFindings } from '../takeover.js';
import { DUPLICATE_RULES } from './duplicates.js';
import { checkExpectedFields } from './fields/expected-fields.js';
import { isHarmlessRepeat } from './key-checks.js';
import { otherJobFindings } from './other-jobs.js';

export interface StreamToCheck extends Facts {
  /** One for each target. */
  oldRows: OldRows[];
  /** What was found by comparing the saved state with the job and its tables. */
  stateFindings: Finding[];
  /** Set when no preSql is still to come. */
  afterPreSql: boolean;
}

interface Checked {
  findings: Finding[];
  /** What the state keeps, so that the next run can skip costly checks. */
  remembered: Partial<Pick<StreamState, 'passed' | 'hiddenFields' | 'checkedFields'>>;
}

/** The preSql that has yet to run for a destination. What it may change is judged after it has run. */
function pendingPreSql(stream: StreamToCheck, { destination }: Target): ScriptRunner | undefined {
  return stream.afterPreSql || stream.state.round ? undefined : destination.scriptRunner;
}

/** A run with --full writes the old rows again, so a changed mapping is no finding for it. */
function stateFindings({ stateFindings, options }: StreamToCheck): Finding[] {
  return stateFindings.filter(({ rule }) => !(options.full && rule === 'mapping-changed'));
}

function writerFindings(stream: StreamToCheck, target: Target): Finding[] {
  const mayBeCured = pendingPreSql(stream, target)?.deferredRules ?? [];
  return target.destination.findings.filter(({ rule }) => !mayBeCured.includes(rule));
}

function branchFindings(stream: StreamToCheck, target: Target, { startsPurge }: OldRows): Finding[] {
  const willBeEmptied = startsPurge || pendingPreSql(stream, target)?.destructiveStatement?.total === true;
  return applyRules([...BRANCH_RULES, ...DUPLICATE_RULES], { ...stream, target, willBeEmptied });
}

/** Compares the field names in the job with those in a sample of the documents. */
async function checkFields(context: Context, stream: StreamToCheck): Promise<Checked> {
  const { targets, state, thorough } = stream;
  const policy = retryPolicy(context, stream.pipeline.retry, stream.label);
  const skipped = targets
    .filter((target) => pendingPreSql(stream, target)?.deferredRules.includes('column-missing'))
    .map(({ node }) => node.name);

  const hidden = await look(policy, () => checkHiddenFields(context, stream, targets, state, thorough));
  const expected = await look(policy, () =>
    checkExpectedFields(context, stream, { targets, skipped, state, thorough }),
  );
  return {
    findings: [...hidden.findings, ...expected.findings],
    remembered: { hiddenFields: hidden.remembered, checkedFields: expected.remembered },
  };
}

async function temporalFindings({ job, options }: Context, stream: StreamToCheck): Promise<Finding[]> {
  return options.temporal
    ? (await import('../../../temporal/coordinator/checks.js')).temporalFindings(job, stream)
    : [];
}

/** The findings are in the order in which the user sees them. The job's `accept` is not applied yet. */
export async function checkStream(context: Context, stream: StreamToCheck): Promise<Checked> {
  const { targets, oldRows, state, passed } = stream;
  const fields = await checkFields(context, stream);
  return {
    findings: [
      ...stream.findings.filter((finding) => !isHarmlessRepeat(finding, stream, targets)),
      ...targets.flatMap((target) => writerFindings(stream, target)),
      ...neededFieldFindings(stream),
      ...fields.findings,
      ...targets.flatMap((target) => unnamedKeyFindings(stream, target)),
      ...oldRows.flatMap(({ findings }) => findings),
      ...stateFindings(stream),
      ...takeOverFindings(stream, targets, state),
      ...applyRules(STREAM_RULES, stream),
      ...(await otherJobFindings(context.store, stream, targets)),
      ...targets.flatMap((target, index) => branchFindings(stream, target, oldRows[index]!)),
      ...(await temporalFindings(context, stream)),
    ],
    remembered: { ...fields.remembered, passed: passed.length > 0 ? passed : undefined },
  };
}
