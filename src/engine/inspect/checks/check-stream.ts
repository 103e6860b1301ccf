// Makes the engine's checks of one stream, and joins their findings with those of its reader and writers.
import { applyRules, type Finding } from '../../../plugin/errors.js';
import type { ScriptRunner } from '../../../plugin/writer.js';
import type { StreamState } from '../../../state/schema.js';
import { BRANCH_RULES } from './target-rules.js';
import type { Branch } from '../targets.js';
import { type Facts, STREAM_RULES } from './stream-rules.js';
import { type Context, look, retryPolicy } from '../../runtime/context.js';
import { checkHiddenFields } from '../hiding/hidden-fields.js';
import { neededFieldFindings } from '../hiding/needed-fields.js';
import { unnamedKeyFindings } from '../hiding/unnamed-key.js';
import type { OldRows } from '../old-rows/judge.js';
import { takeOverFindings } from '../take-over.js';
import { DUPLICATE_RULES } from './duplicates.js';
import { checkExpectedFields } from './fields/expected-fields.js';
import { isHarmlessRepeat } from './key-checks.js';
import { otherJobFindings } from './other-jobs.js';

export interface StreamToCheck extends Facts {
  /** One for each branch. */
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
function pendingPreSql(stream: StreamToCheck, { destination }: Branch): ScriptRunner | undefined {
  return stream.afterPreSql || stream.state.round ? undefined : destination.scriptRunner;
}

/** A run with --full writes the old rows again, so a changed mapping is no finding for it. */
function stateFindings({ stateFindings, options }: StreamToCheck): Finding[] {
  return stateFindings.filter(({ rule }) => !(options.full && rule === 'mapping-changed'));
}

function writerFindings(stream: StreamToCheck, branch: Branch): Finding[] {
  const mayBeCured = pendingPreSql(stream, branch)?.mayCure ?? [];
  return branch.destination.findings.filter(({ rule }) => !mayBeCured.includes(rule));
}

function branchFindings(stream: StreamToCheck, branch: Branch, { startsPurge }: OldRows): Finding[] {
  const willBeEmptied = startsPurge || pendingPreSql(stream, branch)?.erasure?.total === true;
  return applyRules([...BRANCH_RULES, ...DUPLICATE_RULES], { ...stream, branch, willBeEmptied });
}

/** Compares the field names in the job with those in a sample of the documents. */
async function checkFields(context: Context, stream: StreamToCheck): Promise<Checked> {
  const { branches, state, thorough } = stream;
  const policy = retryPolicy(context, stream.pipeline.retry, stream.label);
  const skipped = branches
    .filter((branch) => pendingPreSql(stream, branch)?.mayCure.includes('column-missing'))
    .map(({ node }) => node.name);

  const hidden = await look(policy, () => checkHiddenFields(context, stream, branches, state, thorough));
  const expected = await look(policy, () =>
    checkExpectedFields(context, stream, { branches, skipped, state, thorough }),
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
  const { branches, oldRows, state, passed } = stream;
  const fields = await checkFields(context, stream);
  return {
    findings: [
      ...stream.findings.filter((finding) => !isHarmlessRepeat(finding, stream, branches)),
      ...branches.flatMap((branch) => writerFindings(stream, branch)),
      ...neededFieldFindings(stream),
      ...fields.findings,
      ...branches.flatMap((branch) => unnamedKeyFindings(stream, branch)),
      ...oldRows.flatMap(({ findings }) => findings),
      ...stateFindings(stream),
      ...takeOverFindings(stream, branches, state),
      ...applyRules(STREAM_RULES, stream),
      ...(await otherJobFindings(context.store, stream, branches)),
      ...branches.flatMap((branch, index) => branchFindings(stream, branch, oldRows[index]!)),
      ...(await temporalFindings(context, stream)),
    ],
    remembered: { ...fields.remembered, passed: passed.length > 0 ? passed : undefined },
  };
}
