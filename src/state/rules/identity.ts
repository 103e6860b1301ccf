// The identity rules. A watermark that belongs to other data would silently skip rows, so each run compares the saved
// state with the job and its destinations as they are now.
import { isToken } from '../../plugin/changes.js';
import { isBefore } from '../../plugin/cursor.js';
import type { Finding } from '../../plugin/errors.js';
import type { Destination } from '../../plugin/writer.js';
import { showCursor } from '../cursor/cursor-text.js';
import type { DestinationRecord, Identity, StreamState } from '../schema.js';
import { formatEndpoint, isSamePlace, wasReplaced } from './endpoints.js';
import { isSameFilter } from './filter.js';
import { hasBegunPostSql, withoutLoadCycle } from './load-cycle.js';
import { withoutPluginState } from './restore.js';

/** A destination as it is now. */
type Table = Pick<
  Destination,
  | 'endpoint'
  | 'mapping'
  | 'exists'
  | 'empty'
  | 'rowLabel'
  | 'expires'
  | 'stateful'
  | 'holdsOldRows'
  | 'keepsHistory'
  | 'formerInstances'
> &
  Pick<DestinationRecord, 'hiding' | 'purge'>;

interface MatchedTable extends Table {
  /** What the state says of it. Absent if the state does not know it. */
  saved?: DestinationRecord;
}

/** The saved state beside the job as it is now. */
interface StateFacts {
  saved: StreamState;
  /** The saved state with the present identity and destinations. */
  updated: StreamState;
  was: Identity;
  now: Identity;
  tables: MatchedTable[];
  /** Whether the user keeps the watermark with --adopt-state. */
  adopt: boolean;
}

export interface MatchedState {
  /** The state that this run starts from. */
  state: StreamState;
  findings: Finding[];
  /** Set if the saved fingerprints still describe the destinations. */
  keepsFingerprints?: boolean;
}

export function matchState(saved: StreamState, now: Identity, found: Table[], adopt: boolean): MatchedState {
  const was = saved.identity;
  const tables = matchTables(saved, found);
  const backfillsNewTables = !adopt && was !== null && saved.watermark !== null;
  const updated = recordTables({ ...saved, identity: now }, tables, backfillsNewTables);
  if (!was) return { state: updated, findings: [] };

  const facts = { saved, updated, was, now, tables, adopt };
  const conflicts = listConflicts(facts);
  if (saved.watermark === null) return matchWithoutWatermark(facts, conflicts);
  if (conflicts.length === 0) return matchValidWatermark(facts);
  return { state: discardPlans(facts), findings: [conflictFinding(facts, conflicts)] };
}

/** With no watermark nothing can be skipped. Only unfinished work can be lost, and any change to the job ends it. */
function matchWithoutWatermark(facts: StateFacts, conflicts: string[]): MatchedState {
  const { saved, updated, was, now, tables } = facts;
  const hasPlan = saved.plans.length > 0;
  const changes = [...conflicts];
  const whyNot = whyNotResumable(facts);
  if (whyNot) changes.push(whyNot);
  if (tables.some(isRemapped)) changes.push('the columns or the transforms have changed');
  if (changes.length === 0 && tables.length !== saved.destinations.length)
    changes.push(`a writer was ${tables.some(isNew) ? 'added' : 'removed'}`);
  if (hasPlan && wasReplaced(was.source, now.source)) changes.push(`${now.source.name} has changed`);
  if (isInitialLowered(facts)) changes.push('`initial` was lowered');
  changes.push(...tables.filter(wasRebuilt).map(({ endpoint }) => `the table ${endpoint.name} was rebuilt`));
  if (changes.length === 0) return { state: updated, findings: [] };

  const state = discardPlans(facts);
  const warn = (loss: string, fix: string): MatchedState => {
    const message = `${loss}, because ${changes.join(', and ')}.`;
    return { state, findings: [{ level: 'warning', rule: 'state-identity', message, fix }] };
  };
  if (hasPlan) return warn('The unfinished run is discarded', 'It starts again from the beginning.');
  if (saved.loadCycle?.copied && !keepsLoadCycle(facts))
    return warn(
      'The postSql of the last copy has not succeeded, and is now dropped',
      'If it is needed, run it by hand.',
    );
  return { state, findings: [] };
}

/** The watermark belongs to this data. The run may still have to read everything again, or to drop a plan. */
function matchValidWatermark(facts: StateFacts): MatchedState {
  const { saved, updated, tables, adopt } = facts;
  const reloads = listReasonsToReload(facts);
  if (reloads.length > 0 && !adopt) return { state: startingOver(recordRefills(facts)), findings: reloads };

  const added = tables.filter(isNew).map((table) => writerAddedFinding(table, adopt));
  const findings = [...listChangeWarnings(facts), ...added];
  const whyNot = whyNotResumable(facts);
  if (!whyNot || saved.plans.length === 0)
    return { state: updated, findings, keepsFingerprints: findings.length + reloads.length === 0 };

  const message = `The unfinished run is discarded, because ${whyNot}.`;
  const fix = 'If it was a backfill, repeat that, or use `sync verify --repair`.';
  findings.unshift({ level: 'warning', rule: 'state-switched', message, fix });
  return { state: discardPlans(facts), findings };
}

/** Matches by address and name, so that renaming or reordering the writers changes nothing. */
function matchTables({ destinations }: StreamState, tables: Table[]): MatchedTable[] {
  const unmatched = [...destinations];
  return tables.map((table) => {
    const index = unmatched.findIndex((each) => isSamePlace(each.endpoint, table.endpoint));
    return { ...table, saved: index < 0 ? undefined : unmatched.splice(index, 1)[0] };
  });
}

const isNew = ({ saved }: MatchedTable): boolean => !saved;
const isRemapped = ({ saved, mapping }: MatchedTable): boolean =>
  saved !== undefined && saved.mapping !== mapping;
const wasEmptied = ({ saved, empty }: MatchedTable): boolean => saved?.populated === true && empty;
/** A rebuild updates the state of the streams that it has loaded, so this concerns other streams, and older revisions. */
const wasRebuilt = ({ saved, formerInstances = [] }: MatchedTable): boolean =>
  formerInstances.includes(saved?.endpoint.instance ?? '');

/** Giving a label to rows that had none is no change, since they can get it from the DEFAULT of a new column. */
function isRelabelled({ saved, rowLabel, empty }: MatchedTable): boolean {
  if (!saved?.populated || saved.rowLabel === undefined || rowLabel === undefined) return false;
  return saved.rowLabel !== rowLabel && (empty || saved.rowLabel !== '');
}

function isInitialLowered({ was, now }: StateFacts): boolean {
  return was.initial != null && (now.initial == null || isBefore(now.initial, was.initial));
}

/** The changes after which the watermark belongs to other data. */
function listConflicts({ saved, was, now, tables }: StateFacts): string[] {
  const found: string[] = [];
  const compare = (what: string, before?: string | null, after?: string | null): void => {
    if (before !== after) found.push(`the ${what} was ${before ?? 'none'} and is now ${after ?? 'none'}`);
  };
  if (!isSamePlace(was.source, now.source))
    compare('source', formatEndpoint(was.source), formatEndpoint(now.source));
  if (!isSameFilter(was.filter, now.filter)) compare('filter', was.filter, now.filter);
  // A token belongs to no cursor, and a job that moves to a change stream goes by the cursor that was saved.
  if (!now.changeStream && (was.cursor || !was.changeStream))
    compare('cursor', was.cursor?.field, now.cursor?.field);

  const removed = saved.destinations
    .filter((each) => !tables.some((table) => table.saved === each))
    .map(({ endpoint }) => formatEndpoint(endpoint));
  for (const table of tables) {
    const { endpoint, exists, expires } = table;
    if (!table.saved) {
      // If one destination was removed and another added, that counts as a changed destination. It may be a typo.
      if (removed.length > 0) compare('destination', removed.join(' and '), formatEndpoint(endpoint));
    } else if (!exists) found.push(`the table ${endpoint.name} is gone`);
    else if (wasRebuilt(table)) continue;
    else if (wasReplaced(table.saved.endpoint, endpoint))
      found.push(`the table ${endpoint.name} was replaced`);
    else if (isRelabelled(table)) found.push(`the label of the rows in ${endpoint.name} has changed`);
    else if (wasEmptied(table) && !expires) found.push(`the table ${endpoint.name} was emptied`);
  }
  return found;
}

function conflictFinding({ was, now, tables, adopt }: StateFacts, conflicts: string[]): Finding {
  const rule = 'state-identity';
  const changes = conflicts.join(', and ');
  if (adopt) {
    const fix = 'Only an audit finds the documents behind it. To send them now, run with --full.';
    return { level: 'warning', rule, message: `The watermark is kept, although ${changes}.`, fix };
  }
  // A new label that has no rows yet would never get the documents behind the watermark.
  const mayAdopt = !tables.some((table) => isRelabelled(table) && table.empty);
  const fix = `To load everything again, use \`sync state reset\`.${mayAdopt ? ' To keep the watermark, run with --adopt-state.' : ''}`;
  // Two jobs of one name share the copy of their state, so the watermark may be the other job's.
  const ifSecondJob = isSamePlace(was.source, now.source)
    ? ''
    : 'If this is a second job with the same name, give it its own `name`, or its own label in `writer.source`. ';
  return {
    level: 'fatal',
    rule,
    message: `The saved watermark belongs to other data: ${changes}.`,
    fix: ifSecondJob + fix,
  };
}

/** Why an unfinished plan cannot be continued, although the watermark is valid. */
function whyNotResumable({ saved, was, now, tables }: StateFacts): string | undefined {
  if (was.changeStream !== now.changeStream)
    return `the job ${now.changeStream ? 'now follows' : 'no longer follows'} a change stream`;
  // Without its plugin state, as after a rollback, a stateful writer would take the rest of the plan for all of it.
  const stateful = tables.find((table) => table.saved && table.stateful);
  if (!stateful || saved.hasPluginState || saved.plans.length === 0) return undefined;
  return `state no longer says how much of ${stateful.endpoint.name} it wrote`;
}

/** Why documents behind the watermark may be missing from the destinations. */
function listReasonsToReload(facts: StateFacts): Finding[] {
  const { saved, now, tables } = facts;
  const reasons: { rule: string; why: string }[] = [];
  if (isInitialLowered(facts) && !now.changeStream)
    reasons.push({ rule: 'initial-lowered', why: '`initial` was lowered or removed' });
  for (const { endpoint } of tables.filter((table) => needsRefill(table, saved))) {
    const why = `the table ${endpoint.name} is empty, which its TTL or the job's deletes may not explain`;
    reasons.push({ rule: 'table-empty', why });
  }
  for (const { endpoint } of tables.filter(wasRebuilt))
    reasons.push({ rule: 'table-rebuilt', why: `the table ${endpoint.name} was rebuilt without this state` });
  const whyNot = whyNotResumable(facts);
  if (whyNot && saved.plans.some(({ kind }) => kind === 'full'))
    reasons.push({ rule: 'state-switched', why: `the unfinished full run is discarded, since ${whyNot}` });
  return reasons.map(({ rule, why }) => ({
    level: 'warning',
    rule,
    message: `Everything is read again, because ${why}.`,
    fix: 'To keep the watermark instead, run with --adopt-state.',
  }));
}

/** The changes that leave the watermark valid, but that the user should know of. */
function listChangeWarnings({ was, now, tables }: StateFacts): Finding[] {
  const changes = [
    {
      rule: 'mapping-changed',
      applies: tables.some(isRemapped),
      message:
        'The columns or the transforms have changed, and rows written before stay as they were until an audit reaches them.',
    },
    {
      rule: 'source-replaced',
      applies: wasReplaced(was.source, now.source) && !was.changeStream,
      message: `${now.source.name} was dropped and made again, and its documents behind the watermark are not read.`,
    },
    {
      rule: 'source-moved',
      applies: was.source.address !== now.source.address && isSamePlace(was.source, now.source),
      message: `The source was on ${was.source.address} and is now on ${now.source.address}. It has the same id, so the watermark is kept.`,
    },
  ];
  const fix = 'To send every document again, run with --full.';
  return changes
    .filter(({ applies }) => applies)
    .map(({ rule, message }) => ({ level: 'warning', rule, message, fix }));
}

function writerAddedFinding({ endpoint }: Table, adopt: boolean): Finding {
  const message = adopt
    ? `${endpoint.name} is new to the job, and gets only what changes from now on.`
    : `${endpoint.name} is new to the job, so the source is read once more to give it the history.`;
  const fix = adopt
    ? 'To send it the history, run with --full.'
    : 'To start it from the watermark instead, run with --adopt-state.';
  return { level: 'warning', rule: 'writer-added', message, fix };
}

/** Replaces the state's records of the destinations. With `backfills`, the new ones are marked for a backfill. */
function recordTables(state: StreamState, tables: MatchedTable[], backfills: boolean): StreamState {
  const destinations = tables.map(
    ({ endpoint, mapping, hiding, purge, empty, rowLabel, keepsHistory, saved }): DestinationRecord => ({
      endpoint,
      mapping,
      hiding,
      purge,
      erasedBefore: saved?.erasedBefore,
      refilledAt: saved?.refilledAt,
      columnMark: saved?.columnMark,
      unfilledColumns: saved?.unfilledColumns,
      audit: saved?.audit,
      populated: !empty,
      ...(rowLabel !== undefined && { rowLabel }),
      ...(keepsHistory && { keepsHistory }),
      ...(backfills && (!saved || saved.needsBackfill) && { needsBackfill: true }),
    }),
  );
  // A backfill that began before yet another writer was added must start again, to include that one.
  const continues = destinations.some(({ needsBackfill }) => needsBackfill) && !tables.some(isNew);
  const plans = state.plans.filter(({ isWriterBackfill }) => continues || !isWriterBackfill);
  return { ...state, destinations, plans };
}

/**
 * An empty table whose rows may expire could also have been emptied by mistake. Loading it again is right in both
 * cases. That is done only once for each watermark, or rows that expire at once would be sent on every run.
 */
function needsRefill(table: MatchedTable, state: StreamState): boolean {
  return wasEmptied(table) && !table.holdsOldRows && table.saved?.refilledAt !== refillMark(state);
}

/** A token advances on every run, so all tokens have one mark. The commit of a real change removes it. */
function refillMark({ watermark }: StreamState): string {
  return isToken(watermark) ? 'token' : showCursor(watermark);
}

/** Records the tables for a run that reads everything again. None of them then needs a backfill of its own. */
function recordRefills({ saved, updated, tables }: StateFacts): StreamState {
  const refilledAt = refillMark(saved);
  const marked = tables.map((table) =>
    needsRefill(table, saved) ? { ...table, saved: { ...table.saved!, refilledAt } } : table,
  );
  return recordTables(updated, marked, false);
}

/** A postSql that has begun must be finished, unless a new writer has missed the load before it. */
function keepsLoadCycle({ saved, tables }: StateFacts): boolean {
  return hasBegunPostSql(saved) && !tables.some(isNew);
}

function discardPlans(facts: StateFacts): StreamState {
  const state = keepsLoadCycle(facts) ? facts.updated : withoutLoadCycle(facts.updated);
  return { ...withoutPluginState(state), plans: [] };
}

/** The state from which the next plan reads the whole source again. */
export function startingOver(state: StreamState): StreamState {
  const rest = withoutPluginState(hasBegunPostSql(state) ? state : withoutLoadCycle(state));
  return { ...rest, watermark: null, plans: [], partlyLoaded: true };
}
