// Erases documents from one stream's destinations and state, under the job's lock.
//
// The order makes it safe to stop anywhere and to start again. First each document gets a newer row through an ordinary
// task: a tombstone, or with --past its present state. Only then are the older rows removed, so a reader never sees an
// earlier state again, and neither does an insert that arrives late.
import { type Problem, SyncError } from '../../plugin/errors.js';
import { pluralize } from '../../plugin/helpers/text.js';
import type { ErasedTable, Remains } from '../../plugin/tables/removal.js';
import type { StreamRun } from '../run/stream-run.js';
import { retry, retryReadOnly } from '../runtime/retry.js';
import {
  type Candidate,
  type ErasableTarget,
  type EraseOptions,
  type Examination,
  examine,
} from './examine.js';
import { hasKeyType, isInWrongState } from './refusals.js';
import { eraseStateTraces } from './state-traces.js';
import { byteForms } from './typed-key.js';
import { firstVersionAt, settledBelow } from './versions.js';

const KEYS_PER_TASK = 10_000;

/** What an erasure has done in one stream. */
export interface StreamErasure {
  stream: string;
  /** How many of the documents it had values of. */
  documents: number;
  rejects: number;
  tables: ErasedTable[];
  /** For each destination that has tombstones of these keys, the columns in which they hold a value. */
  tombstones: (Remains['tombstones'] & { destination: string })[];
  notReached: string[];
}

export function beginReport({ inspection, candidates }: Examination): StreamErasure {
  const statefulSteps = [...inspection.transforms].filter(([, { stateful }]) => stateful);
  return {
    stream: inspection.label,
    documents: candidates.filter(({ hasValues }) => hasValues).length,
    rejects: candidates.flatMap(({ rejects }) => rejects).length,
    tables: [],
    tombstones: [],
    notReached: statefulSteps.map(([name]) => `whatever the step ${name} has kept in its own state`),
  };
}

/** A view that would take a tombstone for a new row must get none. */
function takesTombstones({ target: { destination } }: ErasableTarget): boolean {
  const { keepsTombstones, deleteHazard, findingsIfDeleting = [] } = destination;
  return keepsTombstones && deleteHazard === null && findingsIfDeleting.length === 0;
}

/**
 * A document that has no row may have its first insert on the way. Free text gets a tombstone then only after a run that
 * did not finish: it may be a wrong line of a file, with values that must not get into the table.
 */
function needsTombstone(candidate: Candidate, { inspection, state }: StreamRun): boolean {
  const mayBeOnItsWay = state.plans.length > 0;
  // A new tombstone would keep the values that place its row for another day.
  if (candidate.isSettled) return mayBeOnItsWay;
  if (candidate.isStored) return true;
  if (candidate.storableKeys.length === 0) return false;
  const isFreeText = candidate.readings[0]!.type === 'string';
  return hasKeyType(candidate, inspection.stream) && (!isFreeText || mayBeOnItsWay);
}

/** The reading that steps and writers are likeliest to take. */
function likeliestKey({ readings }: Candidate, { inspection }: StreamRun): Buffer {
  return (readings.find(({ type }) => inspection.stream.keyTypes?.includes(type)) ?? readings[0]!).key;
}

async function send(
  { context, inspection, dispatcher }: StreamRun,
  what: 'keys' | 'deleted',
  keys: readonly Buffer[],
  targets: readonly ErasableTarget[],
): Promise<void> {
  const writers = targets.map(({ target }) => target.node.name);
  const skipsOtherWriters = writers.length < inspection.targets.length;
  for (let start = 0; writers.length > 0 && start < keys.length; start += KEYS_PER_TASK) {
    const part = keys.slice(start, start + KEYS_PER_TASK).map((key) => key.toString('base64'));
    const input = what === 'keys' ? { keys: part } : { deleted: part };
    await dispatcher.run({ kind: 'repair', input, writers, skipsOtherWriters }, context.stop);
  }
}

/** Gives each document a row of a new version, and clears its rejects. Returns the version below which rows are old. */
async function supersede(
  run: StreamRun,
  chosen: Candidate[],
  targets: ErasableTarget[],
  past: boolean,
): Promise<bigint> {
  const { checkpoints } = run;
  const rejects = chosen.flatMap((candidate) => candidate.rejects);
  // A destination without tombstones may become empty, and may lose its greatest version. Neither is damage.
  for (const { destination } of targets.map(({ target }) => target)) {
    checkpoints.updateDestination(destination.endpoint, { populated: false });
    checkpoints.updateAudit(destination.endpoint, { version: undefined });
  }
  checkpoints.clearRejects(rejects);
  // The fingerprints of these keys must go, or a document that comes back unchanged would not be sent again.
  const forms = chosen.flatMap(({ readings }) => readings.map(({ key }) => byteForms(key)));
  const forgotten = forms.flatMap((keys = []) => keys.map((key) => key.toString('base64')));
  await checkpoints.beginRepair(forgotten, run.inspection.stream.key);
  const below = firstVersionAt(await checkpoints.nextGeneration());

  if (past)
    await send(
      run,
      'keys',
      chosen.map(({ copiedKey }) => copiedKey!),
      targets,
    );
  else {
    const deleted = chosen.filter((each) => needsTombstone(each, run)).map((each) => likeliestKey(each, run));
    await send(run, 'deleted', deleted, targets.filter(takesTombstones));
    // A step that refuses a deletion has made a reject of its key.
    checkpoints.clearRejects(deleted.map((key) => key.toString('base64')));
  }
  // The other fingerprints hold again, so the next run sends nothing twice. That save would also tolerate new rejects.
  const keepsFingerprints = !forms.includes(undefined) && checkpoints.rejects.blocking.length === 0;
  await (keepsFingerprints ? checkpoints.saveAuditProgress() : checkpoints.checkpoint());
  return below;
}

/** The same document may have been typed twice, but a batch must have each key once. */
function withoutRepeats(candidates: Candidate[]): Candidate[] {
  return [...new Map(candidates.map((each) => [each.readings[0]!.key.toString('base64'), each])).values()];
}

/** Fills in `reports` as it goes, so that they are true also after a failure. */
export async function eraseStream(
  run: StreamRun,
  options: EraseOptions,
  reports: StreamErasure[],
): Promise<void> {
  const { context, inspection, checkpoints } = run;
  const { retryPolicy } = inspection;
  const { past } = options;
  const examination = await examine(context, inspection, options);
  const { erasable, obstacles } = examination;
  const candidates = withoutRepeats(examination.candidates);
  if (candidates.some((each) => isInWrongState(each, past)))
    throw new SyncError('permanent', 'A document has changed in the source since this command began.', {
      fix: 'Run the command again.',
    });
  const chosen = candidates.filter(({ copiedKey }) => !past || copiedKey);
  const report = beginReport({ ...examination, candidates });
  reports.push(report);

  const below = await supersede(run, chosen, erasable, past);
  const sourceKeys = chosen.flatMap(({ storableKeys }) => storableKeys);
  const problems: Problem[] = [...obstacles];
  for (const each of erasable) {
    const { eraser, target } = each;
    const { keys } = await each.writerKeys(sourceKeys);
    const request = { keys, below, settledBelow: settledBelow(Date.now()) };
    report.tables.push(...(await retry(retryPolicy, () => eraser.erase(request, context.stop))));
    const { tombstones, notReached, leftovers } = await retry(retryPolicy, () =>
      eraser.cleanDisk(keys, context.stop),
    );
    const { name } = target.destination.endpoint;
    if (tombstones.key.length > 0) report.tombstones.push({ destination: name, ...tombstones });
    report.notReached.push(...notReached);
    if (!past && !takesTombstones(each))
      report.notReached.push(`an insert that is still on its way to ${name}, which gets no tombstone`);
    problems.push(...leftovers);
    if (past) continue;
    const traces = await retryReadOnly(retryPolicy, () => eraser.findTraces(keys, request.settledBelow));
    if (traces.some(({ hasValues }) => hasValues))
      problems.push({
        message: `${name} has got new rows of these documents meanwhile.`,
        fix: 'Stop whatever writes them, and run this again.',
      });
  }
  report.notReached.push(...(await eraseStateTraces(run)));

  const rejected = chosen.filter(
    ({ copiedKey }) => copiedKey && checkpoints.rejects.findCurrent(copiedKey.toString('base64')),
  );
  if (rejected.length > 0)
    problems.push({
      message: `The earlier states are erased, but the present state of ${pluralize(rejected.length, 'document')} was rejected, and has no row.`,
      fix: 'See `sync rejects list`.',
    });
  if (problems.length > 0) throw unfinishedError(problems);
}

export function unfinishedError(problems: readonly Problem[]): SyncError {
  const text = problems.map(({ message, fix }) => `${message} ${fix}`).join('\n');
  return new SyncError('permanent', `The erasure is not complete. ${text}`);
}
