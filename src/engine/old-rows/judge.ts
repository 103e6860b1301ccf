// Judges the rows that earlier runs have written. They are wrong if they hold values that the job now hides, or if
// they come from a source that has since been replaced. Removing rows is never done unasked: it takes --full
// after a refusal, or --purge.
import { cursorType, isBefore } from '../../plugin/cursor.js';
import type { Finding } from '../../plugin/errors.js';
import { listed } from '../../plugin/text.js';
import { isSameEndpoint, replaced, samePlace } from '../../state/endpoints.js';
import { loadStream } from '../../state/ledger.js';
import { cursorMark, type HidingRecord, type KnownDestination } from '../../state/stream-state.js';
import { type Branch, deleteHazardOf } from '../branches.js';
import { type Context, look, retryPolicy } from '../context.js';
import { hasSameFlow } from '../flow/mapping.js';
import { nodeTitle } from '../hiding/declarations.js';
import { notedHiding } from '../hiding/note.js';
import { type BranchHiding, hidingOf } from '../hiding/record.js';
import type { InspectedSource } from '../inspect.js';
import { doubledKeyFindings } from './doubled-keys.js';
import { type Earlier, earlierOf } from './earlier.js';

export interface OldRows {
  findings: Finding[];
  /** Whether the stream must be read again from its start. */
  needsReload: boolean;
  /** Whether the old rows are removed, so that none is left beside a new one. */
  startsPurge: boolean;
  /** What the state is to record for the destination. */
  recorded: Pick<KnownDestination, 'hiding' | 'purge'>;
}

type Cause = Pick<Finding, 'rule' | 'message'>;

const HIDING = 'hiding-changed';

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

/** Whether the watermark is for another source or filter. That is refused, and starting over must not get past it. */
function readsOtherData({ saved: { state }, stream }: InspectedSource): boolean {
  const { identity, watermark } = state;
  if (!identity || watermark === null) return false;
  return !samePlace(identity.source, stream.source) || identity.filter !== stream.filter;
}

function titlesOf(source: InspectedSource, nodes: string[]): string {
  return nodes.map((node) => nodeTitle(source, node)).join(' and ');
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
    const titles = titlesOf(source, nodes);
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

/** What keeps the destination's purger from removing this stream's rows and no others, if anything does. */
async function obstacleToPurging(
  context: Context,
  { saved, pipeline, label }: InspectedSource,
  { destination: { purger, endpoint } }: Branch,
): Promise<string | undefined> {
  const { store } = context;
  const byHand = 'remove them yourself, and then run once with --full.';
  if (!purger) return `Tidemark cannot remove this job's rows from ${endpoint.name}, so ${byHand}`;

  const jobs = purger.takesAllRows ? await store.jobs() : [];
  for (const job of jobs.filter((name) => name !== saved.key.job)) {
    for (const key of await store.streams(job)) {
      const { state } = await loadStream(store, key);
      if (state.destinations.some((each) => isSameEndpoint(each.endpoint, endpoint)))
        return `The job ${job} also writes ${endpoint.name}, and its rows cannot be told from this job's, so ${byHand} If ${job} is no longer in use, run \`sync state reset\` for it instead.`;
    }
  }
  return look(retryPolicy(context, pipeline.retry, label), async () => purger.obstacle?.());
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
function purgeRefusal({ destination }: Branch, fix: string): Finding {
  const message = `--purge cannot remove the old rows of ${destination.endpoint.name}.`;
  return { level: 'fatal', rule: 'purge-refused', message, fix };
}

function doubt(source: InspectedSource, { destination }: Branch, { nodes }: BranchHiding): Finding {
  const remedy = destination.purger
    ? 'run once with --purge. That also removes the rows whose documents are gone.'
    : 'remove the rows yourself, and then run once with --full.';
  return {
    level: 'warning',
    rule: 'hiding-unknown',
    message: `Nothing shows that all rows in ${destination.endpoint.name} went through ${titlesOf(source, nodes)} as the job is now.`,
    fix: `If the job has ever hidden less or had another secret, ${remedy} If not, one run with \`accept: [${HIDING}]\` ends this warning.`,
  };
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

/** `thorough` adds the warning that a run gives only with --full. */
export async function judgeOldRows(
  context: Context,
  source: InspectedSource,
  branch: Branch,
  thorough: boolean,
): Promise<OldRows> {
  const { full = false, purge: isAsked = false, adoptState = false } = context.options;
  const { destination } = branch;
  const { name } = destination.endpoint;
  const { watermark } = source.saved.state;
  const isAccepted = (rule: string): boolean => source.pipeline.accept.includes(rule);
  const earlier = await earlierOf(context.store, source.saved, destination.endpoint);
  const before = hiddenBefore(branch, earlier);
  const hiding = hidingOf(source, branch, before?.salt);
  const refused = (...findings: Finding[]): OldRows => ({
    findings,
    needsReload: false,
    startsPurge: false,
    recorded: { hiding: hiding.record },
  });
  if (!adoptState && readsOtherData(source)) return refused();
  if (isAsked && isAccepted(HIDING))
    return refused(purgeRefusal(branch, `Remove ${HIDING} from \`accept\`, since that keeps the old rows.`));

  const canJudge = earlier !== undefined || (!destination.empty && destination.hidingNote !== undefined);
  const hidesMore = canJudge ? hidingChange(context, source, branch, hiding, earlier) : undefined;
  const misfit = hidesMore && !isAccepted(HIDING) && textRefusal(hidesMore, branch, hiding);
  if (misfit) return refused(misfit);

  const isReplaced = !adoptState && earlier !== undefined && wasSourceReplaced(source, earlier);
  // Full copies into a destination that has no row for each key, such as dated files, do not mirror the source.
  const mirrorsSource = source.pipeline.incremental !== undefined || deleteHazardOf(branch) === null;
  const causes = [
    hidesMore,
    isReplaced &&
      mirrorsSource && {
        rule: 'source-replaced',
        message: `${source.stream.source.name} was dropped and made again, or restored, so ${name} may hold rows that it no longer has.`,
      },
  ].filter((cause) => cause !== undefined && cause !== false);
  const newRules = [...causes.map(({ rule }) => rule), ...(isAsked ? [HIDING] : [])];
  const needsPurge = !newRules.every(isAccepted);

  // A purge that has begun is given up once the job accepts all that it was for.
  const begun = earlier?.known.purge;
  const unfinished = begun?.rules.every(isAccepted) === false ? begun : undefined;
  const rules = [...new Set([...newRules, ...(unfinished?.rules ?? [])])].filter((rule) => !isAccepted(rule));
  const obstacle = rules.length > 0 ? await obstacleToPurging(context, source, branch) : undefined;
  // A preSql empties only the table, so hidden values may stay in what that feeds.
  const mayLeakElsewhere = destination.holdsOldRows === true && rules.includes(HIDING);
  const holdsOldRows =
    mayLeakElsewhere ||
    ((destination.holdsOldRows ?? !destination.empty) && !destination.scriptRunner?.erasure?.total);
  if (obstacle !== undefined && holdsOldRows) {
    if (isAsked) return refused(purgeRefusal(branch, obstacle));
    const message = `The removal of the old rows of ${name} has not finished.`;
    const open = rules.map((rule) => causes.find((cause) => cause.rule === rule) ?? { rule, message });
    return refused(...open.map((cause) => refusal(cause, obstacle)));
  }

  const goesOn = obstacle === undefined ? unfinished : undefined;
  // Deleted rows may still be on the disk of an empty table, and removing them needs no permission.
  const isHarmless = hidesMore !== undefined && !holdsOldRows && watermark === null;
  const mayPurge = full || isAsked || goesOn !== undefined || isHarmless;
  // Only a load from the start replaces the old rows, so one that `state set` has cut short begins again.
  const canContinue = goesOn?.isLoaded === true || (goesOn?.below !== undefined && watermark === null);
  const startsPurge =
    obstacle === undefined && (needsPurge ? mayPurge : goesOn !== undefined && !canContinue);
  const purge = startsPurge ? { rules } : goesOn;

  // Rows that are older than the first record may have been written with other steps, or with another secret.
  // Without state, `holdsOldRows` says only that some may be out of sight, which is true of every new job too.
  const hasOlderRows = before
    ? before.isAssumed === true
    : earlier !== undefined || !destination.holdsOldRows;
  const isAssumed = hasOlderRows && holdsOldRows && hiding.nodes.length > 0 && !isAccepted(HIDING);
  const open = causes.filter(({ rule }) => holdsOldRows && (isAccepted(rule) || !startsPurge));
  const warns = isAssumed && (full || thorough) && !purge && !hidesMore;
  return {
    findings: [
      ...open.map((cause) => refusal(cause, undefined)),
      ...(warns ? [doubt(source, branch, hiding)] : []),
      ...(await doubledKeyFindings(context, source, branch, earlier)),
    ],
    needsReload: startsPurge || isReplaced || (needsPurge && (full || isAsked || watermark === null)),
    startsPurge,
    recorded: { hiding: { ...hiding.record, ...(isAssumed && { isAssumed }) }, purge },
  };
}
