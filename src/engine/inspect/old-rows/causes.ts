// Finds why the rows that earlier runs have written are wrong: they hold values that the job now hides, they come
// from a source that has since been replaced, or they were chosen by another filter.
import { cursorType, isBefore } from '../../../plugin/cursor.js';
import type { Finding } from '../../../plugin/errors.js';
import { isSamePlace, wasReplaced } from '../../../state/rules/endpoints.js';
import { cursorWatermark, type HidingRecord } from '../../../state/schema.js';
import { isSameFilter } from '../../../state/rules/filter.js';
import type { Context } from '../../runtime/context.js';
import { nodeTitles } from '../hiding.js';
import { type InspectedSource, type Target, whyNotDeletable } from '../inspection.js';
import { hasSameSteps } from '../mapping-hash.js';
import type { TargetHiding } from './hiding-record.js';
import type { LastKnown } from './last-known.js';

export const HIDING_CHANGED = 'hiding-changed';

/** One reason why the old rows are wrong. */
export type Cause = Pick<Finding, 'rule' | 'message'>;

/** What is known about the old rows of one destination. */
export interface OldRowFacts extends Pick<Context, 'job' | 'options' | 'store'> {
  source: InspectedSource;
  target: Target;
  /** Absent if no revision of the state knows the destination. */
  lastKnown: LastKnown | undefined;
  /** What the job hid when the rows were written, if the state or the destination has a record of it. */
  savedHiding: HidingRecord | undefined;
  /** What the job hides now. */
  hiding: TargetHiding;
}

export function findCauses(facts: OldRowFacts): Cause[] {
  return [findHidingChange, findReplacedSource, findFilterChange].flatMap((find) => find(facts) ?? []);
}

function findHidingChange(facts: OldRowFacts): Cause | undefined {
  const { job, source, target, lastKnown, savedHiding, hiding } = facts;
  const { endpoint, empty, hidingNote } = target.destination;
  if (!lastKnown && (empty || hidingNote === undefined)) return undefined;
  // State from a release that kept no record of hiding shows only whether anything at all has changed.
  if (!savedHiding && lastKnown && hasSameSteps(job, source, target, lastKnown.record.mapping))
    return undefined;

  const nodes = savedHiding ? hiding.changedSince(savedHiding) : hiding.nodes;
  if (nodes.length > 0) {
    const titles = nodeTitles(source, nodes);
    const message =
      lastKnown || savedHiding
        ? `The rows in ${endpoint.name} were written before a change to what is hidden by ${titles}, so they hold the old values.`
        : `Neither the state nor ${endpoint.name} records that its rows went through ${titles}, so they may hold the values that are now hidden.`;
    return { rule: HIDING_CHANGED, message };
  }
  if (!savedHiding?.keyIsDerived || hiding.record.keyIsDerived) return undefined;
  const message = `The rows in ${endpoint.name} were written while a step hid their key, so each document would get a second row.`;
  return { rule: HIDING_CHANGED, message };
}

function findReplacedSource(facts: OldRowFacts): Cause | undefined {
  const { source, target } = facts;
  // Full copies into a destination without a row for each key, such as dated files, do not mirror the source.
  const mirrorsSource = source.pipeline.incremental !== undefined || whyNotDeletable(target) === null;
  if (!mirrorsSource || !wasSourceReplaced(facts)) return undefined;
  const message = `${source.stream.source.name} was dropped and made again, or restored, so ${target.destination.endpoint.name} may hold rows that it no longer has.`;
  return { rule: 'source-replaced', message };
}

/** False with --adopt-state, by which the user says that the data is the same. */
export function wasSourceReplaced({ source, lastKnown, options }: OldRowFacts): boolean {
  const { stream, survey, pipeline } = source;
  const identity = lastKnown?.state.identity;
  if (options.adoptState || !identity) return false;
  if (stream.instanceFollowsContent || !isSamePlace(identity.source, stream.source)) return false;
  // A change stream reports the drop itself.
  if (identity.changeStream && pipeline.incremental?.changeStream) return false;
  if (wasReplaced(identity.source, stream.source)) return true;

  // A backup that was restored may keep its id, or have none. Its newest document is then behind the watermark.
  const { buildStamp = stream.buildStamp } = identity;
  const mayBeRestored = identity.source.address !== stream.source.address || buildStamp !== stream.buildStamp;
  const watermark = cursorWatermark(lastKnown.state);
  const { cursor } = survey;
  if (!mayBeRestored || watermark === undefined || cursor === undefined) return false;
  if (cursor.field !== identity.cursor?.field || cursor.type !== cursorType(watermark)) return false;
  return cursor.bound === undefined || isBefore(cursor.bound, watermark);
}

function findFilterChange({ source, target, lastKnown, options }: OldRowFacts): Cause | undefined {
  const { pipeline, stream } = source;
  const identity = lastKnown?.state.identity;
  // A full copy often has a filter that moves on with each run, so that its rows add up.
  if (options.adoptState || !pipeline.incremental || !identity) return undefined;
  const hasNewFilter = stream.filter !== null && !isSameFilter(stream.filter, identity.filter);
  if (!hasNewFilter || !isSamePlace(identity.source, stream.source)) return undefined;
  const message = `The reader's filter has changed, so ${target.destination.endpoint.name} may hold rows that it now leaves out. They would never be updated.`;
  return { rule: 'filter-changed', message };
}
