// `sync erase`. All streams are examined before any is changed, so that a refusal means that nothing was erased.
import { SyncError } from '../../plugin/errors.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import { labelOf } from '../../plugin/state/label.js';
import { beginReport, eraseStream, type StreamErasure, unfinishedError } from '../erase/erase-stream.js';
import { type EraseOptions, type Examination, examine } from '../erase/examine.js';
import { withoutRebuild } from '../erase/rebuild-lock.js';
import { refuseErasure } from '../erase/refusals.js';
import { connect } from '../inspect/connect.js';
import { inspect } from '../inspect/inspect.js';
import { outcomeOf, type RunResult, startStopwatch } from '../runtime/result.js';
import { stateForReading } from './copied-state.js';
import { isDryRun, readOnlyPlugins } from './dry-run.js';
import { runOnStreams } from './run.js';
import { type Invocation, withPlugins, withStore } from './session.js';

/** A mutation lists its keys, and the server holds that list in memory. */
const MAX_KEYS = 100_000;

/** No erasure reaches these places. */
const NEVER_REACHED = [
  'backups and exports, also those of the state',
  "other people's views, dictionaries and copies of these tables",
  "the keys in the servers' logs, and in the positions and messages of past runs",
];

type Outcome = Pick<RunResult, 'status' | 'error' | 'errorKind'>;

export interface Erasure extends Outcome, Pick<RunResult, 'job' | 'dryRun' | 'seconds'> {
  past: boolean;
  /** The keys, as they were given, of which no stream had any value. */
  notFound: string[];
  streams: StreamErasure[];
  notReached: string[];
}

interface Survey {
  examinations: Examination[];
  /** The streams that have state, but that the job no longer reads. */
  formerStreams: string[];
}

/** A stream that has never run has nothing to erase, and opening it would create its table. */
function hasWritten({ inspection, candidates }: Examination): boolean {
  return (
    inspection.targets.some(({ destination }) => destination.exists) ||
    candidates.some(({ hasValues }) => hasValues)
  );
}

/** Needs no lock, and changes nothing. */
function examineStreams(invocation: Invocation, options: EraseOptions): Promise<Survey> {
  return withPlugins(invocation, async (writable) => {
    const readOnly = { ...writable, plugins: readOnlyPlugins(writable.plugins) };
    const labels = await connect(readOnly);
    return withStore(invocation.statePath, { create: false }, async (store) => {
      const context = { ...readOnly, store: await stateForReading(writable, store) };
      const examinations: Examination[] = [];
      for (const label of labels)
        examinations.push(await examine(context, await inspect(context, label, {}), options));
      const known =
        invocation.options.stream === undefined ? await context.store.streams(invocation.job.name) : [];
      return { examinations, formerStreams: known.map(labelOf).filter((label) => !labels.includes(label)) };
    });
  });
}

function refuseKeyCount({ keys: { length } }: EraseOptions): void {
  if (length === 0)
    throw SyncError.refused('There is no key to erase.', 'Give one with --id, or a file of them with --ids.');
  if (length > MAX_KEYS)
    throw SyncError.refused(
      `${formatNumber(length)} keys are over the limit of ${formatNumber(MAX_KEYS)} for one erasure.`,
      'Divide them among several commands.',
    );
}

/** It never rejects. It holds the job's lock, which a follower gives up for it, and is entered in the job's history. */
export async function eraseDocuments(given: Invocation, options: EraseOptions): Promise<Erasure> {
  const invocation = {
    ...given,
    options: { ...given.options, byKeyOnly: true, wait: true, asksForLock: true },
  };
  const { job, statePath, stop } = invocation;
  const seconds = startStopwatch();
  const dryRun = isDryRun(invocation);
  const streams: StreamErasure[] = [];
  let notFound: string[] = [];
  const notReached: string[] = [];

  const erase = async (): Promise<Outcome> => {
    refuseKeyCount(options);
    const { examinations, formerStreams } = await examineStreams(invocation, options);
    const written = examinations.filter(hasWritten).map(({ inspection }) => inspection.label);
    if (written.length === 0)
      throw SyncError.refused(
        `Job ${job.name} has no table yet, so there is nothing to erase.`,
        'Check that its variables name the right server and database.',
      );
    notReached.push(
      ...formerStreams.map((label) => `the table and the rejects of ${label}, which the job no longer reads`),
    );
    refuseErasure(examinations, options, invocation.options.stream !== undefined);
    const found = new Set(
      examinations.flatMap(({ candidates }) =>
        candidates.flatMap(({ given: key, hasValues }) => (hasValues ? key : [])),
      ),
    );
    notFound = options.keys.filter((key) => !found.has(key)).map(({ text }) => text);
    if (!dryRun)
      return withoutRebuild(job, statePath, (forgetRebuild) =>
        runOnStreams({ ...invocation, options: { ...invocation.options, stream: written } }, async (run) => {
          await forgetRebuild();
          await eraseStream(run, options, streams);
        }),
      );

    streams.push(...examinations.map(beginReport));
    const obstacles = examinations.flatMap((each) => each.obstacles);
    if (obstacles.length > 0) throw unfinishedError(obstacles);
    return { status: 'succeeded', error: null, errorKind: null };
  };
  const { status, error, errorKind } = await erase().catch((thrown: unknown) =>
    outcomeOf(thrown, stop, job.redact),
  );

  // Several streams are erased at once, so their order is arbitrary.
  streams.sort((a, b) => a.stream.localeCompare(b.stream));
  notReached.push(...new Set(streams.flatMap((each) => each.notReached)), ...NEVER_REACHED);
  return {
    job: job.name,
    status,
    error,
    errorKind,
    past: options.past,
    dryRun,
    seconds: seconds(),
    notFound,
    streams,
    notReached,
  };
}
