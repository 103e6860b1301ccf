import { formatList, pluralize } from '../../plugin/helpers/text.js';
import { buildDisclosure } from '../inspect/hiding.js';
import type { Sides } from './comparison-inputs.js';
import { confirm, DIFFERENCES, type Verdict } from './confirm.js';
import { outlookOf } from './expected-differences.js';
import type { Suspect } from './join.js';
import { Scan } from './scan.js';
import { count, differencesLeft, type Tally } from './tally.js';

/** The means to repair what a comparison finds. */
export interface Repairer {
  /** Whether it would act on this. */
  takes(verdict: Verdict): boolean;
  /** Throws if it must not delete that many. Called before anything is changed. */
  permit(deletions: number, rows: number): void;
  repair(verdicts: readonly Verdict[]): Promise<void>;
}

export function needsDeleting({ kind, isInTheWay }: Verdict): boolean {
  return kind === 'extra' || (kind === 'different' && isInTheWay);
}

/** Fills `tally` as it goes, so that what was found is known also if repairing fails. */
export function compare(
  sides: Sides,
  tally: Tally,
  warn: (text: string) => void,
  repairer?: Repairer,
): Promise<void> {
  const { destination } = sides.target;
  const { name } = destination.endpoint;
  const disclosure = buildDisclosure(sides.inspection);
  const toRepair = (verdict: Verdict): boolean =>
    DIFFERENCES.some((kind) => kind === verdict.kind) &&
    !verdict.isMisfit &&
    (repairer?.takes(verdict) ?? false);
  if (!sides.readBack.keepsToWindow)
    warn(
      `${name} has no column that holds the cursor, so extra rows cannot be told from those outside the range, and are not looked for.`,
    );

  const { skipped } = sides.readBack;
  if (skipped.length > 0)
    warn(`Not compared, since the server fills them by a DEFAULT that varies: ${formatList(skipped)}.`);

  return Scan.of(sides, async (scan) => {
    Object.assign(tally, { compared: scan.documents, rows: scan.rows });
    // Under the lock the state is taken once, since repairing drops the fingerprints that it was judged by.
    const outlook = repairer && (await outlookOf(sides));
    const judge = (suspects: Suspect[]): Promise<Verdict[]> => confirm(sides, suspects, outlook);
    let deletions = 0;
    for (const suspects of scan.suspects()) {
      sides.context.observer.log('info', `Looking up ${pluralize(suspects.length, 'key')} again.`, {
        stream: sides.inspection.label,
      });
      for (const verdict of await judge(suspects)) {
        count(tally, verdict, disclosure);
        if (toRepair(verdict) && needsDeleting(verdict)) deletions++;
      }
    }
    if (destination.expires && tally.missing > 0) warn(`The TTL of ${name} may explain missing rows.`);
    if (!repairer || differencesLeft(tally) === 0) return;

    repairer.permit(deletions, scan.rows);
    for (const suspects of scan.suspects()) {
      // Judged anew, since the first look may be long ago, and a deleted document may be back.
      const verdicts = (await judge(suspects)).filter(toRepair);
      if (verdicts.length === 0) continue;
      await repairer.repair(verdicts);
      const repaired = new Set(verdicts.map(({ keyHash }) => keyHash));
      const left = await judge(suspects.filter(({ keyHash }) => repaired.has(keyHash)));
      tally.repaired += verdicts.length - left.filter(({ kind }) => kind !== 'pending').length;
    }
  });
}
