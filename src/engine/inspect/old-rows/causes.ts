// Finds why the rows that earlier runs have written are wrong: they hold values that the job now hides, they come
// from a source that has since been replaced, or they were chosen by another filter.
import { cursorType, isBefore } from '../../../plugin/cursor.js';
import type { Finding } from '../../../plugin/errors.js';
import { formatList } from '../../../plugin/helpers/text.js';
import { isSamePlace, wasReplaced } from '../../../state/rules/endpoints.js';
import { cursorWatermark, hidingRecord, type HidingRecord } from '../../../state/schema.js';
import type { Context } from '../../runtime/context.js';
import { nodeTitles } from '../hiding.js';
import { type InspectedSource, type Target, whyNotDeletable } from '../inspection.js';
import { hasSameFlow } from '../mapping-hash.js';
import type { TargetHiding } from './hiding-record.js';
import type { Earlier } from './last-known.js';

export type Cause = Pick<Finding, 'rule' | 'message'>;

export const HIDING = 'hiding-changed';

export function wasSourceReplaced(
  { stream, survey, pipeline }: InspectedSource,
  { state }: Earlier,
): boolean {
  const { identity } = state;
  if (!identity || stream.instanceFollowsContent || !isSamePlace(identity.source, stream.source))
    return false;
  // A change stream reports the drop itself.
  if (identity.changeStream && pipeline.incremental?.changeStream) return false;
  if (wasReplaced(identity.source, stream.source)) return true;

  // A backup that was restored may keep its id, or have none. Its newest document is then behind the watermark.
  const { source, buildStamp = stream.buildStamp, cursor } = identity;
  const mayBeRestored = source.address !== stream.source.address || buildStamp !== stream.buildStamp;
  const mark = cursorWatermark(state);
  const now = survey.cursor;
  if (!mayBeRestored || mark === undefined || now === undefined) return false;
  if (now.field !== cursor?.field || now.type !== cursorType(mark)) return false;
  return now.bound === undefined || isBefore(now.bound, mark);
}

/** Full copies into a destination that has no row for each key, such as dated files, do not mirror the source. */
export function replacementCause({ pipeline, stream }: InspectedSource, target: Target): Cause | undefined {
  if (!pipeline.incremental && whyNotDeletable(target) !== null) return undefined;
  return {
    rule: 'source-replaced',
    message: `${stream.source.name} was dropped and made again, or restored, so ${target.destination.endpoint.name} may hold rows that it no longer has.`,
  };
}

/** A full copy often has a filter that moves on with each run, so that its rows add up. */
export function filterChange(
  { pipeline, stream }: InspectedSource,
  { destination }: Target,
  { state: { identity } }: Earlier,
): Cause | undefined {
  if (!pipeline.incremental || !identity || !isSamePlace(identity.source, stream.source)) return undefined;
  if (stream.filter === null || stream.filter === identity.filter) return undefined;
  return {
    rule: 'filter-changed',
    message: `The reader's filter has changed, so ${destination.endpoint.name} may hold rows that it now leaves out. They would never be updated.`,
  };
}

export function hiddenBefore(
  { destination }: Target,
  earlier: Earlier | undefined,
): HidingRecord | undefined {
  return earlier ? earlier.known.hiding : hidingRecord.safeParse(destination.hidingNote?.saved).data;
}

export function hidingChange(
  { job }: Context,
  source: InspectedSource,
  target: Target,
  hiding: TargetHiding,
  earlier: Earlier | undefined,
): Cause | undefined {
  const { endpoint, empty, hidingNote } = target.destination;
  if (!earlier && (empty || hidingNote === undefined)) return undefined;
  const { name } = endpoint;
  const before = hiddenBefore(target, earlier);
  // State from a release that kept no record shows only whether anything at all has changed.
  const unrecorded = (): string[] =>
    earlier && hasSameFlow(job, source, target, earlier.known.mapping) ? [] : hiding.nodes;
  const nodes = before ? hiding.changedSince(before) : unrecorded();
  if (nodes.length > 0) {
    const titles = nodeTitles(source, nodes);
    return {
      rule: HIDING,
      message:
        earlier || before
          ? `The rows in ${name} were written before a change to what is hidden by ${titles}, so they hold the old values.`
          : `Neither the state nor ${name} records that its rows went through ${titles}, so they may hold the values that are now hidden.`,
    };
  }
  if (before?.keyIsDerived && !hiding.record.keyIsDerived) {
    return {
      rule: HIDING,
      message: `The rows in ${name} were written while a step hid their key, so each document would get a second row.`,
    };
  }
  return undefined;
}

/** Loading again cannot help where a column does not take the hidden values: every document would be rejected. */
export function textRefusal(
  cause: Cause,
  { destination }: Target,
  { textPaths }: TargetHiding,
): Finding | undefined {
  const fields = destination.fieldsWithoutText?.filter((field) => textPaths.includes(field)) ?? [];
  if (fields.length === 0 || !destination.isOwn) return undefined;
  return {
    ...cause,
    level: 'fatal',
    message: `${cause.message} Masks and hashes are text, which the table cannot store for ${formatList(fields)}.`,
    fix: `Drop ${destination.endpoint.name} and use \`sync state reset\`. The next run then creates the table and loads everything.`,
  };
}
