// Repairs differences through ordinary tasks, so that versions, retries and rejects work as in a run. A task takes its
// generation before it looks its documents up, so a repair never puts an older read over a newer row.
import { DEFAULT_MAX_SHARE } from '../../job/schema.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import type { KeyRange } from '../../plugin/reader.js';
import type { Pipeline } from '../../job/job.js';
import type { StreamRun } from '../run/stream-run.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { KeyInput } from '../task/protocol.js';
import { type ComparisonInputs, openComparison } from './comparison-inputs.js';
import { confirm, type Verdict } from './confirm.js';
import type { ExpectedDifferences } from './expected-differences.js';
import type { Candidate } from './join.js';
import { searchKeys } from './source.js';

export type RepairRun = Pick<StreamRun, 'context' | 'inspection' | 'checkpoints' | 'dispatcher' | 'throttle'>;

export interface RepairRequest {
  inputs: ComparisonInputs;
  expected: ExpectedDifferences;
  /** The differences to repair, which `confirm` has just found. */
  verdicts: readonly Verdict[];
  range?: KeyRange;
  /** Set if the steps may drop a document that they passed before. Its row then stays. */
  stepsVary?: boolean;
  /** Keeps the work out of the counts of the stream's result. */
  isUncounted?: boolean;
}

export interface RepairResult {
  /** The verdicts of the request whose difference is gone. */
  repaired: Verdict[];
  /** New verdicts for the keys that still differ. */
  left: Verdict[];
}

export function needsDeleting({ kind, isInTheWay }: Verdict): boolean {
  return kind === 'extra' || (kind === 'different' && isInTheWay);
}

/** Continues a sentence about deleting that many of a stream's rows, if `deletes.maxShare` forbids it. */
export function whyTooManyDeletions(
  { deletes }: Pipeline,
  deletions: number,
  rows: number,
): string | undefined {
  const share = deletes?.maxShare ?? DEFAULT_MAX_SHARE;
  if (share === 1 || deletions <= share * rows) return undefined;
  return `which is over ${Number((share * 100).toFixed(4))}% of its ${formatNumber(rows)}`;
}

export const FORCE_FIX = 'If the source and the filter are right, use `sync verify --repair --force`.';

export async function repair(run: RepairRun, request: RepairRequest): Promise<RepairResult> {
  const { inputs, expected, range } = request;
  const { context, inspection, target } = inputs;
  // `confirm` could not look up the derived keys, so the source is searched for them before their rows are deleted.
  const stillThere = await searchDerivedKeys(request, request.verdicts);
  const verdicts = request.verdicts.filter(({ keyHash }) => !stillThere.has(keyHash));
  if (verdicts.length === 0) return { repaired: [], left: [] };
  await apply(run, request, verdicts);

  // The deleted rows can no longer tell their keys, so the verdicts must.
  const found = await searchDerivedKeys(request, verdicts);
  const candidates = verdicts.map((verdict): Candidate => {
    const { keyHash, key, valueHash } = verdict;
    const knownKey = hasWriterKey(inputs, verdict) ? found.get(keyHash) : Buffer.from(key, 'base64');
    return { keyHash, knownKey, source: valueHash === undefined ? undefined : { key: knownKey!, valueHash } };
  });
  // A repaired document may have brought a new column, so the destination is opened again.
  const reopened = await openComparison(context, inspection, target, inputs);
  const after = await retryReadOnly(inspection.retryPolicy, () =>
    confirm(reopened, candidates, expected, { range, excusesChanges: true }),
  );

  // A document that was inserted between its verdict and the deletion gets its row back at once.
  const before = new Map(verdicts.map((verdict) => [verdict.keyHash, verdict]));
  const hasReturned = ({ keyHash, absence }: Verdict): boolean =>
    !absence && before.get(keyHash)!.kind === 'extra';
  const returned = after.filter(hasReturned).map((each): Verdict => ({ ...each, kind: 'missing' }));
  if (returned.length > 0) await apply(run, request, returned);
  const left = after.filter(
    (each) => each.kind !== 'pending' && each.kind !== 'expired' && !hasReturned(each),
  );
  for (const { keyHash } of [...left, ...returned]) before.delete(keyHash);
  return { repaired: [...before.values()], left };
}

function hasWriterKey({ target }: ComparisonInputs, { absence }: Verdict): boolean {
  return target.shape.keyIsDerived === true && absence === 'gone';
}

/** Returns the source's key for each verdict that has only the writer's, and whose document is there now. */
function searchDerivedKeys(
  { inputs, stepsVary = false }: RepairRequest,
  verdicts: readonly Verdict[],
): Promise<Map<bigint, Buffer>> {
  const keyHashes = verdicts.filter((verdict) => hasWriterKey(inputs, verdict)).map(({ keyHash }) => keyHash);
  return searchKeys(inputs, new Set(keyHashes), stepsVary);
}

async function apply(
  { context, inspection, checkpoints, dispatcher }: RepairRun,
  { inputs, isUncounted }: RepairRequest,
  verdicts: readonly Verdict[],
): Promise<void> {
  const { node, destination } = inputs.target;
  const common = { writers: [node.name], skipsOtherWriters: inspection.targets.length > 1, isUncounted };
  const send = (input: KeyInput, skipsSteps = false): Promise<void> =>
    dispatcher.run({ kind: 'repair', input, skipsSteps, ...common }, context.stop);
  const deletions = verdicts.filter(needsDeleting);

  // Deleting may leave the destination empty, so the next run has to find out again whether it has rows.
  if (deletions.length > 0) checkpoints.updateDestination(destination.endpoint, { populated: false });
  // This save drops the saved fingerprints before the first write.
  await checkpoints.beginRepair(
    verdicts.map(({ key }) => key),
    inspection.stream.key,
  );
  // The deletions go first, so that a document which is sent again gets a higher version than its deletion.
  for (const skipsSteps of [false, true]) {
    const deleted = deletions
      .filter((each) => hasWriterKey(inputs, each) === skipsSteps)
      .map(({ key }) => key);
    if (deleted.length > 0) await send({ deleted }, skipsSteps);
  }
  const keys = verdicts.filter(({ kind }) => kind !== 'extra').map(({ key }) => key);
  if (keys.length > 0) await send({ keys });
  await checkpoints.checkpoint();
}
