import { SyncError } from '../../plugin/errors.js';
import { addTo } from '../../plugin/state/collector.js';
import { findPlan } from '../../state/rules/commit.js';
import { connect } from '../inspect/connect.js';
import { inspect } from '../inspect/inspect.js';
import { type Inspection, whyNotComparable, type Target } from '../inspect/inspection.js';
import { parseRequest } from '../plan/planner.js';
import type { StreamRun } from '../run/stream-run.js';
import type { Context } from '../runtime/context.js';
import { formatProblem, refuseIfFatal } from '../runtime/findings.js';
import { outcomeOf, type RunResult, startStopwatch } from '../runtime/result.js';
import { compare } from '../verify/compare.js';
import { openSides } from '../verify/comparison-inputs.js';
import { repairerOf } from '../verify/repair.js';
import { differencesLeft, emptyTally, noTotals, type Tally, type Totals } from '../verify/tally.js';
import { readOnlyPlugins } from './dry-run.js';
import { runOnStreams } from './run.js';
import { type Invocation, withPlugins, withStore } from './session.js';

export interface VerifyOptions {
  keysOnly: boolean;
  repair: boolean;
  /** Allows a repair any deletion. */
  force: boolean;
}

export interface StreamVerification extends Tally {
  stream: string;
  destination: string;
  warnings: string[];
}

/** `status` says whether the comparison could be made, and `matches` what it found. */
export interface Verification
  extends Totals, Pick<RunResult, 'job' | 'status' | 'error' | 'errorKind' | 'seconds'> {
  /** Whether no difference is left. */
  matches: boolean;
  /** Names the writers that could not be compared. */
  warnings: string[];
  /** One for each stream at each of its writers. */
  streams: StreamVerification[];
}

type Ending = Pick<RunResult, 'status' | 'error' | 'errorKind'>;
type Verify = (context: Context, inspection: Inspection, run?: StreamRun) => Promise<void>;

function cautions({ findings, saved }: Inspection): string[] {
  const unfinished = findPlan(saved.state, 'ordinary');
  return [
    ...findings
      .filter(({ rule }) => rule === 'state-identity' || rule === 'mapping-changed')
      .map(formatProblem),
    ...(unfinished && !unfinished.span && unfinished.from === undefined
      ? ['A load of the whole stream is unfinished, so whatever differs counts as pending.']
      : []),
  ];
}

/** Needs no lock, and changes nothing. */
function look(invocation: Invocation, verify: Verify): Promise<Ending> {
  const { job, state, stop } = invocation;
  return withPlugins(invocation, async (connected) => {
    const unopened = { ...connected, plugins: readOnlyPlugins(connected.plugins) };
    const names = await connect(unopened);
    const failures: Ending[] = [];
    await withStore(state, { create: false }, async (store) => {
      const context = { ...unopened, store };
      for (const name of names) {
        try {
          const inspection = await inspect(context, name, {});
          // A risk, or state that belongs to other data, may have left wrong rows. Comparing is how to find out.
          refuseIfFatal(
            inspection.findings.filter(
              ({ rule }) => rule !== 'state-identity' && !inspection.pipeline.risks.includes(rule),
            ),
          );
          await verify(context, inspection);
        } catch (error) {
          stop.throwIfAborted();
          const failure = outcomeOf(error, stop, job.redact);
          failures.push(names.length > 1 ? { ...failure, error: `${name}: ${failure.error!}` } : failure);
        }
      }
    });
    if (failures.length === 0) return { status: 'succeeded', error: null, errorKind: null };
    const isRefused = failures.filter(({ errorKind }) => errorKind === 'refused').length === names.length;
    const error = failures.map((each) => each.error).join('\n');
    return { status: 'failed', error, errorKind: isRefused ? 'refused' : 'permanent' };
  });
}

/** Never rejects. A repair holds the job's lock, and is entered in its history. */
export async function verifyJob(
  given: Invocation,
  { keysOnly, repair, force }: VerifyOptions,
): Promise<Verification> {
  const invocation = { ...given, options: { ...given.options, byKeyOnly: true } };
  const { job, observer, stop } = invocation;
  const seconds = startStopwatch();
  const streams: StreamVerification[] = [];
  const warnings = new Set<string>();

  const verifyBranch = async (
    context: Context,
    inspection: Inspection,
    target: Target,
    run?: StreamRun,
  ): Promise<void> => {
    const { label, survey } = inspection;
    const request = parseRequest(context.options, inspection);
    const window =
      request.kind === 'backfill'
        ? { field: survey.cursor!.field, from: request.from, before: request.before }
        : undefined;
    const sides = await openSides(context, inspection, target, { keysOnly, window });
    const result: StreamVerification = {
      stream: label,
      destination: target.destination.endpoint.name,
      ...emptyTally(),
      warnings: [],
    };
    const warn = (text: string): void => {
      result.warnings.push(job.redact(text));
      observer.log('warn', job.redact(text), { stream: label });
    };
    streams.push(result);
    if (!run) cautions(inspection).forEach(warn);
    await compare(sides, result, warn, run && repairerOf(run, target, force ? 'any' : 'own'));
    const { pipeline, saved } = inspection;
    if (!pipeline.incremental && saved.state.syncedThrough !== null && differencesLeft(result) > 0)
      warn('The job is not incremental, so changes since its last run count as differences.');
    if (result.pending > 0 && survey.cursor && (await context.store.fingerprints(saved.key)) === undefined)
      warn(
        'Until a run has finished, whatever differs within the lookback counts as pending. That run sends it again.',
      );
  };

  const verify: Verify = async (context, inspection, run) => {
    const obstacles = inspection.targets.flatMap((target) => whyNotComparable(inspection, target) ?? []);
    const open = inspection.targets.filter((target) => !whyNotComparable(inspection, target));
    if (open.length === 0)
      throw SyncError.refused(
        [...new Set(obstacles)].join('\n'),
        'To be sure of every row, send them all again with `sync run --full`.',
      );
    for (const obstacle of obstacles) {
      warnings.add(`${obstacle} It is left out.`);
      observer.log('warn', `${obstacle} It is left out.`, { stream: inspection.label });
    }
    for (const target of open) await verifyBranch(context, inspection, target, run);
  };

  const { status, error, errorKind } = repair
    ? await runOnStreams(invocation, (run) => verify(run.context, run.inspection, run))
    : await look(invocation, verify).catch((thrown: unknown) => outcomeOf(thrown, stop, job.redact));
  // A repair works on several at once.
  if (repair) streams.sort((a, b) => a.stream.localeCompare(b.stream));
  const totals = noTotals();
  for (const each of streams)
    for (const name of Object.keys(totals) as (keyof Totals)[]) addTo(totals, { [name]: each[name] });
  const matches = status === 'succeeded' && streams.every((each) => differencesLeft(each) <= 0);

  return {
    job: job.name,
    status,
    matches,
    ...totals,
    error,
    errorKind,
    seconds: seconds(),
    warnings: [...warnings],
    streams,
  };
}
