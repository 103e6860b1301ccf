// Judges the rows that earlier runs have written. They are wrong if they hold values that the job now hides, or if
// they come from a source that has since been replaced. Removing rows is never done unasked: it takes --full.
import { cursorType, isBefore } from '../../plugin/cursor.js';
import type { Finding } from '../../plugin/errors.js';
import { listed } from '../../plugin/text.js';
import { isSameEndpoint, replaced, samePlace } from '../../state/endpoints.js';
import { stateOf } from '../../state/ledger.js';
import {
  cursorMark,
  type HidingRecord,
  type KnownDestination,
  type StreamState,
} from '../../state/stream-state.js';
import { type Branch, deleteHazardOf } from '../branches.js';
import type { Context } from '../context.js';
import { hasSameFlow } from '../flow/mapping.js';
import { nodeTitle } from '../hiding/declarations.js';
import { notedHiding } from '../hiding/note.js';
import { type BranchHiding, hidingOf } from '../hiding/record.js';
import type { InspectedSource } from '../inspect.js';

export interface OldRows {
  findings: Finding[];
  /** Whether the stream must be read again from its start. */
  needsReload: boolean;
  /** Whether the old rows are removed, so that none is left beside a new one. */
  startsPurge: boolean;
  /** What the state is to record for the destination. */
  recorded: Pick<KnownDestination, 'hiding' | 'purge'>;
}

/** The last state that knew a destination, and what it knew of it. */
interface Earlier {
  state: StreamState;
  known: KnownDestination;
}

type Cause = Pick<Finding, 'rule' | 'message'>;

/** `state reset` forgets a destination while its rows stay, so the history is asked too. */
async function earlierOf(
  { store }: Context,
  { saved }: InspectedSource,
  { destination }: Branch,
): Promise<Earlier | undefined> {
  const find = (state: StreamState | undefined): Earlier | undefined => {
    const known = state?.destinations.find(({ endpoint }) => isSameEndpoint(endpoint, destination.endpoint));
    return state && known && { state, known };
  };
  return (
    find(saved.state) ??
    (await store.revisions(saved.key)).map((revision) => find(stateOf(revision))).find(Boolean)
  );
}

function wasSourceReplaced({ stream, surveyed, pipeline }: InspectedSource, { state }: Earlier): boolean {
  const { identity } = state;
  if (!identity || stream.instanceFollowsContent || !samePlace(identity.source, stream.source)) return false;
  // A change stream reports the drop itself.
  if (identity.changeStream && pipeline.incremental?.changeStream) return false;
  if (replaced(identity.source, stream.source)) return true;

  // A backup that was restored may keep its id, or have none. Its newest document is then behind the watermark.
  const { source, buildStamp = stream.buildStamp, cursor } = identity;
  const mayBeRestored = source.address !== stream.source.address || buildStamp !== stream.buildStamp;
  const mark = cursorMark(state);
  const now = surveyed.cursor;
  if (!mayBeRestored || mark === undefined || now === undefined) return false;
  if (now.field !== cursor?.field || now.type !== cursorType(mark)) return false;
  return now.bound === undefined || isBefore(now.bound, mark);
}

function hiddenBefore({ destination }: Branch, earlier: Earlier | undefined): HidingRecord | undefined {
  return earlier ? earlier.known.hiding : notedHiding(destination);
}

function hidingChange(
  { job }: Context,
  source: InspectedSource,
  branch: Branch,
  hiding: BranchHiding,
  earlier: Earlier | undefined,
): Cause | undefined {
  const { name } = branch.destination.endpoint;
  const before = hiddenBefore(branch, earlier);
  // State from a release that kept no record shows only whether anything at all has changed.
  const unrecorded = (): string[] =>
    earlier && hasSameFlow(job, source, branch, earlier.known.mapping) ? [] : hiding.nodes;
  const nodes = before ? hiding.changedSince(before) : unrecorded();
  if (nodes.length > 0) {
    const titles = nodes.map((node) => nodeTitle(source, node)).join(' and ');
    return {
      rule: 'hiding-changed',
      message:
        earlier || before
          ? `The rows in ${name} were written before a change to what is hidden by ${titles}, so they hold the old values.`
          : `Neither the state nor ${name} records that its rows went through ${titles}, so they may hold the values that are now hidden.`,
    };
  }
  if (before?.keyIsDerived && !hiding.record.keyIsDerived) {
    return {
      rule: 'hiding-changed',
      message: `The rows in ${name} were written while a step hid their key, so each document would get a second row.`,
    };
  }
  return undefined;
}

function refusal(cause: Cause, { destination: { purger, endpoint } }: Branch): Finding {
  const remedy = purger
    ? `Run once with --full. That loads everything again and removes the old rows, also those whose documents are gone.`
    : `Tidemark cannot remove this job's rows from ${endpoint.name}, so remove them yourself, and then run once with --full.`;
  const adoption =
    cause.rule === 'source-replaced' ? ' If the data is the same, --adopt-state keeps the watermark.' : '';
  return { ...cause, level: 'fatal', fix: remedy + adoption };
}

/** Loading again cannot help where a column does not take the hidden values: every document would be rejected. */
function textRefusal(
  cause: Cause,
  { destination }: Branch,
  { textPaths }: BranchHiding,
): Finding | undefined {
  const fields = destination.fieldsWithoutText?.filter((field) => textPaths.includes(field)) ?? [];
  if (fields.length === 0 || !destination.isOwn) return undefined;
  return {
    ...cause,
    level: 'fatal',
    message: `${cause.message} Masks and hashes are text, which the table cannot store for ${listed(fields)}.`,
    fix: `Drop ${destination.endpoint.name} and use \`sync state reset\`. The next run then creates the table and loads everything.`,
  };
}

export async function judgeOldRows(
  context: Context,
  source: InspectedSource,
  branch: Branch,
): Promise<OldRows> {
  const { full = false, adoptState = false } = context.options;
  const { destination } = branch;
  const earlier = await earlierOf(context, source, branch);
  const hiding = hidingOf(source, branch, hiddenBefore(branch, earlier)?.salt);
  const untouched = {
    findings: [],
    needsReload: false,
    startsPurge: false,
    recorded: { hiding: hiding.record },
  };
  if (!earlier && (destination.empty || !destination.hidingNote)) return untouched;

  const { watermark } = source.saved.state;
  const { purger } = destination;
  const isReplaced = !adoptState && earlier !== undefined && wasSourceReplaced(source, earlier);
  // Full copies into a destination that has no row for each key, such as dated files, do not mirror the source.
  const mirrorsSource = source.pipeline.incremental !== undefined || deleteHazardOf(branch) === null;
  const hidesMore = hidingChange(context, source, branch, hiding, earlier);
  const causes = [
    hidesMore,
    isReplaced &&
      mirrorsSource && {
        rule: 'source-replaced',
        message: `${source.stream.source.name} was dropped and made again, or restored, so ${destination.endpoint.name} may hold rows that it no longer has.`,
      },
  ].filter((cause) => cause !== undefined && cause !== false);
  const isAccepted = ({ rule }: Cause): boolean => source.pipeline.accept.includes(rule);
  const needsPurge = !causes.every(isAccepted);
  const misfit = hidesMore && !isAccepted(hidesMore) && textRefusal(hidesMore, branch, hiding);
  if (misfit) return { ...untouched, findings: [misfit] };

  const holdsOldRows =
    (destination.holdsOldRows ?? !destination.empty) && !destination.scriptRunner?.erasure?.total;
  const unfinished = purger && earlier?.known.purge;
  // Deleted rows may still be on the disk of an empty table, and removing them needs no permission.
  const mayPurge =
    full || unfinished !== undefined || (hidesMore !== undefined && !holdsOldRows && watermark === null);
  // Only a load from the start replaces the old rows, so one that `state set` has cut short begins again.
  const canContinue =
    unfinished?.isLoaded === true || (unfinished?.below !== undefined && watermark === null);
  const startsPurge =
    purger !== undefined && (needsPurge ? mayPurge : unfinished !== undefined && !canContinue);

  return {
    findings: causes
      .filter((cause) => holdsOldRows && (isAccepted(cause) || !startsPurge))
      .map((cause) => refusal(cause, branch)),
    needsReload: startsPurge || isReplaced || (needsPurge && (full || watermark === null)),
    startsPurge,
    recorded: { hiding: hiding.record, purge: startsPurge ? {} : unfinished },
  };
}
