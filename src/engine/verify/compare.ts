// Compares the whole of a stream's source with one destination: `scan.ts` finds the candidates, and `confirm.ts` judges them.
import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import { addTo } from '../../plugin/state/collector.js';
import type { Disclosure } from '../../state/store/disclosure.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { publicKey } from '../../state/store/reject-format.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import { confirm, isDifference, type Verdict, type VerdictKind } from './confirm.js';
import { ChangedKeys, loadExpectedDifferences } from './expected-differences.js';
import type { Candidate } from './join.js';
import { FORCE_FIX, needsDeleting, repair, type RepairRun, whyTooManyDeletions } from './repair.js';
import { withScan } from './scan.js';

const SAMPLES_PER_KIND = 10;

/** `Totals` and `Comparison` are part of the `--json` output, so keys are only ever added. */
export interface Totals extends Record<VerdictKind, number> {
  /** The number of the source's documents. */
  compared: number;
  /** The number of the destination's rows. */
  rows: number;
  /** The differences that were repaired, and then found to be gone. */
  repaired: number;
}

export interface Comparison extends Totals {
  /** For each column, the number of rows in which it differs. */
  fields: Record<string, number>;
  /** A sample's key is null if a step on the way to another writer hides it. */
  samples: { kind: VerdictKind; key: Json; fields: string[]; reason: string | null }[];
}

export function noTotals(): Totals {
  return {
    compared: 0,
    rows: 0,
    missing: 0,
    different: 0,
    extra: 0,
    pending: 0,
    rejected: 0,
    kept: 0,
    expired: 0,
    repaired: 0,
  };
}

export function emptyComparison(): Comparison {
  return { ...noTotals(), fields: Object.create(null) as Comparison['fields'], samples: [] };
}

export function differencesLeft({ missing, different, extra, repaired }: Totals): number {
  return missing + different + extra - repaired;
}

function addVerdict(
  result: Comparison,
  { kind, key, fields, reason }: Verdict,
  disclosure: Disclosure,
): void {
  if (result[kind]++ < SAMPLES_PER_KIND)
    result.samples.push({ kind, key: publicKey(key, disclosure), fields, reason: reason ?? null });
  if (kind === 'different') for (const field of fields) addTo(result.fields, { [field]: 1 });
}

/** How a comparison repairs what it finds. */
export interface RepairPolicy {
  run: RepairRun;
  /** How many rows it may delete. With `own-share`, it may delete only from a table that the job created. */
  limit: 'unlimited' | 'share' | 'own-share';
  /** The kinds of difference that it repairs. Default: all. */
  only?: readonly VerdictKind[];
  /** Gets the keys that still differ afterwards. One whose document has changed meanwhile is not among them. */
  onUnrepaired?(verdicts: Verdict[]): void;
}

/** Throws if that many of the table's rows must not be deleted. */
function checkDeletions(
  { inspection, target }: ComparisonInputs,
  { limit }: RepairPolicy,
  deletions: number,
  rows: number,
): void {
  if (deletions === 0) return;
  const { endpoint, deleteHazard, isOwn } = target.destination;
  const refuse = (why: string, fix?: string): never => {
    const what = `${pluralize(deletions, 'row')} from ${endpoint.name}`;
    throw new SyncError('permanent', `Nothing was repaired: it would delete ${what}, ${why}.`, { fix });
  };
  if (deleteHazard) refuse(`and ${deleteHazard}`);
  if (limit === 'unlimited') return;
  if (limit === 'own-share' && !isOwn) refuse('which this job did not create', FORCE_FIX);
  const tooMany = whyTooManyDeletions(inspection.pipeline, deletions, rows);
  if (tooMany) refuse(tooMany, FORCE_FIX);
}

/** Fills `result` as it goes, so that the caller has the differences even if the repair fails. */
export function compare(
  inputs: ComparisonInputs,
  result: Comparison,
  warn: (text: string) => void,
  policy?: RepairPolicy,
): Promise<void> {
  const { context, inspection, readBack } = inputs;
  const { endpoint } = inputs.target.destination;
  const disclosure = buildDisclosure(inspection);
  if (!readBack.keepsToWindow)
    warn(
      `${endpoint.name} has no column that holds the cursor, so extra rows cannot be told from those outside the range, and are not looked for.`,
    );
  if (readBack.skipped.length > 0)
    warn(
      `Not compared, since the server changes them, by a DEFAULT that varies or by a TTL: ${formatList(readBack.skipped)}.`,
    );

  return withScan(inputs, {}, async (scan) => {
    result.compared = scan.wanted;
    result.rows = scan.rows;
    const changeLog = new ChangedKeys(inputs);
    // A repair reads the state only once, because repairing drops the fingerprints that its verdicts depend on.
    const fixed = policy && (await loadExpectedDifferences(inputs, changeLog));
    const judge = (candidates: Candidate[]): Promise<Verdict[]> =>
      retryReadOnly(inspection.retryPolicy, async () =>
        confirm(inputs, candidates, fixed ?? (await loadExpectedDifferences(inputs, changeLog)), {
          excusesChanges: true,
        }),
      );

    const isHandled = (verdict: Verdict): boolean =>
      isDifference(verdict) && !verdict.cannotBeRepaired && (policy?.only?.includes(verdict.kind) ?? true);

    function* chunks(): Generator<Candidate[]> {
      for (const chunk of scan.candidates()) {
        const candidates = chunk.filter(({ source }) => source !== undefined || readBack.keepsToWindow);
        if (candidates.length > 0) yield candidates;
      }
    }

    let deletions = 0;
    for (const candidates of chunks()) {
      const message = `Looking up ${pluralize(candidates.length, 'key')} again.`;
      context.observer.log('info', message, { stream: inspection.label });
      for (const verdict of await judge(candidates)) {
        addVerdict(result, verdict, disclosure);
        if (isHandled(verdict) && needsDeleting(verdict)) deletions++;
      }
    }
    if (!policy || differencesLeft(result) === 0) return;

    checkDeletions(inputs, policy, deletions, scan.rows);
    for (const candidates of chunks()) {
      // They are judged again, since the first verdict may be old and a deleted document may be back.
      const judged = await judge(candidates);
      const verdicts = judged.filter(isHandled);
      const { repaired, left } = await repair(policy.run, { inputs, expected: fixed!, verdicts });
      result.repaired += repaired.length;
      policy.onUnrepaired?.([...judged.filter((each) => !isHandled(each)), ...left].filter(isDifference));
    }
  });
}
