// Compares a stream's source with one destination: `scan.ts` finds the candidates, and `confirm.ts` judges them.
import type { Json } from '../../plugin/helpers/json.js';
import { formatList, pluralize } from '../../plugin/helpers/text.js';
import { addTo } from '../../plugin/state/collector.js';
import type { Disclosure } from '../../state/store/disclosure.js';
import { buildDisclosure } from '../inspect/hiding.js';
import { publicKey } from '../runtime/reject-format.js';
import { retryReadOnly } from '../runtime/retry.js';
import type { ComparisonInputs } from './comparison-inputs.js';
import { confirm, type Verdict, type VerdictKind } from './confirm.js';
import { ChangedKeys, loadExpectedDifferences } from './expected-differences.js';
import type { Candidate } from './join.js';
import { needsDeleting, type Repairer } from './repair.js';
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
  return { compared: 0, rows: 0, missing: 0, different: 0, extra: 0, pending: 0, rejected: 0, repaired: 0 };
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

/** Fills `result` as it goes, so that the caller has the differences even if the repair fails. */
export function compare(
  inputs: ComparisonInputs,
  result: Comparison,
  warn: (text: string) => void,
  repairer?: Repairer,
): Promise<void> {
  const { context, inspection, readBack } = inputs;
  const { endpoint, expires } = inputs.target.destination;
  const disclosure = buildDisclosure(inspection);
  if (!readBack.keepsToWindow)
    warn(
      `${endpoint.name} has no column that holds the cursor, so extra rows cannot be told from those outside the range, and are not looked for.`,
    );
  if (readBack.skipped.length > 0)
    warn(
      `Not compared, since the server fills them by a DEFAULT that varies: ${formatList(readBack.skipped)}.`,
    );

  return withScan(inputs, async (scan) => {
    result.compared = scan.documents;
    result.rows = scan.rows;
    const changeLog = new ChangedKeys(inputs);
    // A repair reads the state only once, because repairing drops the fingerprints that its verdicts depend on.
    const fixed = repairer && (await loadExpectedDifferences(inputs, changeLog));
    const judge = (candidates: Candidate[]): Promise<Verdict[]> =>
      retryReadOnly(inspection.retryPolicy, async () =>
        confirm(inputs, candidates, fixed ?? (await loadExpectedDifferences(inputs, changeLog))),
      );

    let deletions = 0;
    for (const candidates of scan.candidates()) {
      const message = `Looking up ${pluralize(candidates.length, 'key')} again.`;
      context.observer.log('info', message, { stream: inspection.label });
      for (const verdict of await judge(candidates)) {
        addVerdict(result, verdict, disclosure);
        if (repairer?.handles(verdict) && needsDeleting(verdict)) deletions++;
      }
    }
    if (expires && result.missing > 0) warn(`The TTL of ${endpoint.name} may explain missing rows.`);
    if (!repairer || differencesLeft(result) === 0) return;

    repairer.checkDeletions(deletions, scan.rows);
    for (const candidates of scan.candidates()) {
      // They are judged again, since the first verdict may be old and a deleted document may be back.
      const verdicts = (await judge(candidates)).filter((verdict) => repairer.handles(verdict));
      if (verdicts.length === 0) continue;
      await repairer.repair(verdicts);
      const repaired = new Set(verdicts.map(({ keyHash }) => keyHash));
      const left = await judge(candidates.filter(({ keyHash }) => repaired.has(keyHash)));
      result.repaired += verdicts.length - left.filter(({ kind }) => kind !== 'pending').length;
    }
  });
}
