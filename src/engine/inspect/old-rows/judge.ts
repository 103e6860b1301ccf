// Judges the rows that earlier runs have written. Removing rows is never done unasked: it takes --full or --purge.
import type { Finding } from '../../../plugin/errors.js';
import { isSamePlace } from '../../../state/rules/endpoints.js';
import type { DestinationRecord } from '../../../state/schema.js';
import type { Context } from '../../runtime/context.js';
import type { InspectedSource, Target } from '../inspection.js';
import { assumedHidingWarning, mayPredateRecord } from './assumed-hiding.js';
import {
  type Cause,
  filterChange,
  hiddenBefore,
  HIDING,
  hidingChange,
  replacementCause,
  textRefusal,
  wasSourceReplaced,
} from './causes.js';
import { doubledKeyFindings } from './doubled-keys.js';
import { describeHiding } from './hiding-record.js';
import { earlierOf } from './last-known.js';
import { decidePurge, NO_PURGE } from './purge-decision.js';
import { obstacleToPurging } from './purge-obstacle.js';

export interface OldRows {
  findings: Finding[];
  /** Whether the stream must be read again from its start. */
  needsReload: boolean;
  /** Whether the old rows are removed, so that none is left beside a new one. */
  startsPurge: boolean;
  /** What the state is to record for the destination. */
  recorded: Pick<DestinationRecord, 'hiding' | 'purge'>;
}

export interface JudgedTarget extends Target {
  oldRows: OldRows;
}

/** Whether the watermark is for another source or filter. That is refused, and starting over must not get past it. */
function readsOtherData({ saved: { state }, stream }: InspectedSource): boolean {
  const { identity, watermark } = state;
  if (!identity || watermark === null) return false;
  return !isSamePlace(identity.source, stream.source) || identity.filter !== stream.filter;
}

function refusal(cause: Cause, obstacle: string | undefined): Finding {
  const remedy =
    obstacle ??
    'Run once with --full. That loads everything again and removes the old rows, also those whose documents are gone.';
  const adoption =
    cause.rule === 'source-replaced' ? ' If the data is the same, --adopt-state keeps the watermark.' : '';
  return { ...cause, level: 'fatal', fix: remedy + adoption };
}

/** Why --purge cannot do what it says. Unlike a cause, this cannot be accepted. */
function purgeRefusal({ destination }: Target, fix: string): Finding {
  const message = `--purge cannot remove the old rows of ${destination.endpoint.name}.`;
  return { level: 'fatal', rule: 'purge-refused', message, fix };
}

/** `rules` are those that call for a purge. */
function holdsOldRows({ destination, preparation }: Target, rules: string[]): boolean {
  // A load step empties only the table, so hidden values may stay in what that feeds.
  if (destination.holdsOldRows === true && rules.includes(HIDING)) return true;
  return (destination.holdsOldRows ?? !destination.empty) && preparation.removes !== 'all';
}

/** `thorough` adds the warning that a run gives only with --full. */
export async function judgeOldRows(
  context: Context,
  source: InspectedSource,
  target: Target,
  thorough: boolean,
): Promise<OldRows> {
  const { full = false, purge: isAsked = false, adoptState = false } = context.options;
  const { endpoint } = target.destination;
  const hasWatermark = source.saved.state.watermark !== null;
  const isOpen = (rule: string): boolean => !source.pipeline.accept.includes(rule);
  const earlier = await earlierOf(context.store, source.saved, endpoint);
  const before = hiddenBefore(target, earlier);
  const hiding = describeHiding(source, target, before?.salt);
  const untouched = (...findings: Finding[]): OldRows => ({
    findings,
    needsReload: false,
    startsPurge: false,
    recorded: { hiding: hiding.record },
  });
  if (!adoptState && readsOtherData(source)) return untouched();
  if (isAsked && !isOpen(HIDING))
    return untouched(
      purgeRefusal(target, `Remove ${HIDING} from \`accept\`, since that keeps the old rows.`),
    );

  const hidesMore = hidingChange(context, source, target, hiding, earlier);
  const misfit = hidesMore && isOpen(HIDING) && textRefusal(hidesMore, target, hiding);
  if (misfit) return untouched(misfit);
  const isReplaced = !adoptState && earlier !== undefined && wasSourceReplaced(source, earlier);
  const causes = [
    hidesMore,
    isReplaced ? replacementCause(source, target) : undefined,
    earlier && !adoptState ? filterChange(source, target, earlier) : undefined,
  ].filter((cause) => cause !== undefined);

  const newRules = [...causes.map(({ rule }) => rule), ...(isAsked ? [HIDING] : [])].filter(isOpen);
  const hasNewCause = newRules.length > 0;
  // A purge that has begun is given up once the job accepts all that it was for.
  const unfinished = earlier?.known.purge?.rules.some(isOpen) ? earlier.known.purge : undefined;
  const rules = [...new Set([...newRules, ...(unfinished?.rules.filter(isOpen) ?? [])])];
  const hasRows = holdsOldRows(target, rules);
  const obstacle = rules.length > 0 ? await obstacleToPurging(context, source, target) : undefined;
  if (obstacle !== undefined && hasRows) {
    if (isAsked) return untouched(purgeRefusal(target, obstacle));
    const message = `The removal of the old rows of ${endpoint.name} has not finished.`;
    const open = rules.map((rule) => causes.find((cause) => cause.rule === rule) ?? { rule, message });
    return untouched(...open.map((cause) => refusal(cause, obstacle)));
  }

  // Deleted rows may still be on the disk of an empty table, and removing them needs no permission.
  const isAllowed = full || isAsked || (hidesMore !== undefined && !hasRows && !hasWatermark);
  const { startsPurge, purge } =
    obstacle === undefined
      ? decidePurge({ rules, hasNewCause, isAllowed, unfinished, hasWatermark })
      : NO_PURGE;

  const isAssumed =
    hasRows && hiding.nodes.length > 0 && isOpen(HIDING) && mayPredateRecord(target, earlier, before);
  const warns = isAssumed && (full || thorough) && !purge && !hidesMore;
  // An accepted cause is still reported, so that the result lists it.
  const unsolved = causes.filter(({ rule }) => hasRows && !(startsPurge && isOpen(rule)));
  return {
    findings: [
      ...unsolved.map((cause) => refusal(cause, undefined)),
      ...(warns ? [assumedHidingWarning(source, target, hiding)] : []),
      ...(await doubledKeyFindings(context, source, target, earlier)),
    ],
    needsReload: startsPurge || isReplaced || (hasNewCause && (full || isAsked || !hasWatermark)),
    startsPurge,
    recorded: { hiding: { ...hiding.record, ...(isAssumed && { isAssumed }) }, purge },
  };
}
