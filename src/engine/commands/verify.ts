import { SyncError } from '../../plugin/errors.js';
import { findPlan } from '../../state/rules/commit.js';
import { connect } from '../inspect/connect.js';
import { inspect } from '../inspect/inspect.js';
import { type Inspection, type Target, whyNotComparable } from '../inspect/inspection.js';
import { parseRequest } from '../plan/planner.js';
import type { CommandOptions } from '../runtime/context.js';
import { formatProblem, refuseIfFatal } from '../runtime/findings.js';
import { outcomeOf, type RunResult, startStopwatch } from '../runtime/result.js';
import { Throttle } from '../runtime/throttle.js';
import {
  compare,
  type Comparison,
  differencesLeft,
  emptyComparison,
  noTotals,
  type Totals,
} from '../verify/compare.js';
import { type ComparisonContext, openComparison } from '../verify/comparison-inputs.js';
import type { RepairRun } from '../verify/repair.js';
import { stateForReading } from './copied-state.js';
import { readOnlyPlugins } from './dry-run.js';
import { runOnStreams } from './run.js';
import { type Invocation, withPlugins, withStore } from './session.js';

interface VerifyOptions {
  keysOnly: boolean;
  repair: boolean;
  /** Lets a repair delete any number of rows, from any table. */
  force: boolean;
}

export interface StreamVerification extends Comparison {
  stream: string;
  destination: string;
  warnings: string[];
}

type Outcome = Pick<RunResult, 'status' | 'error' | 'errorKind'>;

/** `status` says whether the comparison could be made, and `matches` what it found. */
export interface Verification extends Totals, Outcome, Pick<RunResult, 'job' | 'seconds' | 'schemaChanges'> {
  /** Whether no difference is left. */
  matches: boolean;
  /** Names the writers that could not be compared. */
  warnings: string[];
  /** One for each stream at each of its writers. */
  streams: StreamVerification[];
}

/** `sync verify`. It never rejects. A repair holds the job's lock, and is entered in its history. */
export async function verifyJob(given: Invocation, options: VerifyOptions): Promise<Verification> {
  const invocation = { ...given, options: { ...given.options, byKeyOnly: true } };
  const { job, stop } = invocation;
  const seconds = startStopwatch();
  const verifier = new Verifier(options, invocation.options);
  const {
    status,
    error,
    errorKind,
    schemaChanges = [],
  }: Outcome & Partial<RunResult> = options.repair
    ? await runOnStreams(invocation, (run) => verifier.verifyStream(run.context, run.inspection, run))
    : await verifyReadOnly(invocation, verifier).catch((thrown: unknown) =>
        outcomeOf(thrown, stop, job.redact),
      );

  const { streams } = verifier;
  // A repair works on several streams at once, so their order is arbitrary.
  if (options.repair) streams.sort((a, b) => a.stream.localeCompare(b.stream));
  const totals = noTotals();
  for (const name of Object.keys(totals) as (keyof Totals)[])
    for (const each of streams) totals[name] += each[name];
  const matches = status === 'succeeded' && streams.every((each) => differencesLeft(each) <= 0);
  const warnings = [...verifier.warnings];
  return {
    job: job.name,
    status,
    matches,
    ...totals,
    error,
    errorKind,
    seconds: seconds(),
    schemaChanges,
    warnings,
    streams,
  };
}

/** Needs no lock, and changes nothing. */
function verifyReadOnly(invocation: Invocation, verifier: Verifier): Promise<Outcome> {
  const { job, statePath, stop } = invocation;
  return withPlugins(invocation, async (writable) => {
    const readOnly = { ...writable, plugins: readOnlyPlugins(writable.plugins) };
    const labels = await connect(readOnly);
    const failures: Outcome[] = [];
    await withStore(statePath, { create: false }, async (store) => {
      const context = { ...readOnly, store: await stateForReading(writable, store) };
      for (const label of labels) {
        try {
          const inspection = await inspect(context, label, {});
          // A risk, or state that belongs to other data, may have left wrong rows. Comparing is how to find out.
          const allowed = ['state-identity', 'deletes-undecided', ...inspection.pipeline.risks];
          refuseIfFatal(inspection.findings.filter(({ rule }) => !allowed.includes(rule)));
          await verifier.verifyStream(context, inspection);
        } catch (error) {
          stop.throwIfAborted();
          const failure = outcomeOf(error, stop, job.redact);
          failures.push(labels.length > 1 ? { ...failure, error: `${label}: ${failure.error!}` } : failure);
        }
      }
    });
    if (failures.length === 0) return { status: 'succeeded', error: null, errorKind: null };
    const isRefused = failures.filter(({ errorKind }) => errorKind === 'refused').length === labels.length;
    const error = failures.map((each) => each.error).join('\n');
    return { status: 'failed', error, errorKind: isRefused ? 'refused' : 'permanent' };
  });
}

/** Compares streams, and collects the results. */
class Verifier {
  readonly streams: StreamVerification[] = [];
  readonly warnings = new Set<string>();

  constructor(
    private readonly options: VerifyOptions,
    private readonly commandOptions: CommandOptions,
  ) {}

  /** With a `run`, it also repairs. */
  async verifyStream(context: ComparisonContext, inspection: Inspection, run?: RepairRun): Promise<void> {
    const obstacles = inspection.targets.flatMap((target) => whyNotComparable(inspection, target) ?? []);
    const comparable = inspection.targets.filter((target) => !whyNotComparable(inspection, target));
    if (comparable.length === 0)
      throw SyncError.refused(
        [...new Set(obstacles)].join('\n'),
        'To be sure of every row, send them all again with `sync run --full`.',
      );
    for (const obstacle of obstacles) {
      this.warnings.add(`${obstacle} It is left out.`);
      context.observer.log('warn', `${obstacle} It is left out.`, { stream: inspection.label });
    }
    for (const target of comparable) await this.verifyTarget(context, inspection, target, run);
  }

  private async verifyTarget(
    context: ComparisonContext,
    inspection: Inspection,
    target: Target,
    run?: RepairRun,
  ): Promise<void> {
    const { keysOnly, force } = this.options;
    const { label, survey, pipeline, saved } = inspection;
    const request = parseRequest(this.commandOptions, inspection);
    const window =
      request.kind === 'backfill'
        ? { field: survey.cursor!.field, from: request.from, before: request.before }
        : undefined;
    const throttle = run?.throttle ?? new Throttle(context.job.speed);
    const inputs = await openComparison(context, inspection, target, { keysOnly, window, throttle });
    const destination = target.destination.endpoint.name;
    const result: StreamVerification = { stream: label, destination, ...emptyComparison(), warnings: [] };
    this.streams.push(result);
    const warn = (text: string): void => {
      result.warnings.push(context.job.redact(text));
      context.observer.log('warn', context.job.redact(text), { stream: label });
    };

    if (!run) stateWarnings(inspection).forEach(warn);
    // The user has judged the deletions so far, so they no longer count against the audit's pass.
    if (run && force) run.checkpoints.updateAudit(target.destination.endpoint, { pass: undefined });
    await compare(inputs, result, warn, run && { run, limit: force ? 'unlimited' : 'own-share' });
    if (!pipeline.incremental && saved.state.syncedThrough !== null && differencesLeft(result) > 0)
      warn('The job is not incremental, so changes since its last run count as differences.');
    if (result.pending > 0 && survey.cursor && (await context.store.fingerprints(saved.key)) === undefined)
      warn(
        'Until a run has finished, whatever differs within the lookback counts as pending. That run sends it again.',
      );
  }
}

/** What the user must know of the saved state to understand the result. */
function stateWarnings({ findings, saved }: Inspection): string[] {
  const warnings = findings
    .filter(({ rule }) => rule === 'state-identity' || rule === 'mapping-changed')
    .map(formatProblem);
  const unfinished = findPlan(saved.state, 'ordinary');
  if (unfinished && !unfinished.span && unfinished.from === undefined)
    warnings.push('A load of the whole stream is unfinished, so whatever differs counts as pending.');
  return warnings;
}
