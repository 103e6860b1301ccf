// The identity rules: a watermark that belongs to other data would silently skip rows.
import { isToken } from '../../plugin/changes.js';
import { isBefore } from '../../plugin/cursor.js';
import type { Finding } from '../../plugin/errors.js';
import type { Destination } from '../../plugin/writer.js';
import { showCursor } from '../cursor/cursor-text.js';
import type { DestinationRecord, Identity, StreamState } from '../schema.js';
import { isSamePlace, wasReplaced, formatEndpoint } from './endpoints.js';
import { hasBegunPostSql, withoutLoadCycle } from './load-cycle.js';
import { withoutPluginState } from './restore.js';

type Table = Pick<
  Destination,
  'endpoint' | 'mapping' | 'exists' | 'empty' | 'rowLabel' | 'expires' | 'stateful' | 'holdsOldRows'
> &
  Pick<DestinationRecord, 'hiding' | 'purge'>;

export interface MatchedState {
  /** The state that this run starts from. */
  state: StreamState;
  /** Whether the saved fingerprints still describe the destination. */
  keepsFingerprints: boolean;
  findings: Finding[];
}

/** A destination as it is now, with what the state says of it. */
interface Match extends Table {
  /** Absent if the state does not know it. */
  saved?: DestinationRecord;
  refilledAt?: string;
}

/** By place, so that renaming or reordering the writers changes nothing. */
function match({ destinations }: StreamState, tables: readonly Table[]): Match[] {
  const known = [...destinations];
  return tables.map((table) => {
    const index = known.findIndex((each) => isSamePlace(each.endpoint, table.endpoint));
    const saved = index < 0 ? undefined : known.splice(index, 1)[0];
    return { ...table, saved, refilledAt: saved?.refilledAt };
  });
}

const isRemapped = ({ saved, mapping }: Match): boolean => saved !== undefined && saved.mapping !== mapping;
const wasEmptied = ({ saved, empty }: Match): boolean => saved?.populated === true && empty;

/** Rows that had no label can get one where they are, from the DEFAULT of a new column. */
function isRelabelled({ saved, rowLabel, empty }: Match): boolean {
  if (!saved?.populated || saved.rowLabel === undefined || rowLabel === undefined) return false;
  return saved.rowLabel !== rowLabel && (empty || saved.rowLabel !== '');
}

function conflicts(
  { destinations }: StreamState,
  saved: Identity,
  now: Identity,
  tables: readonly Match[],
): string[] {
  const found: string[] = [];
  const differs = (what: string, was: string | null | undefined, is: string | null | undefined): void => {
    if (was !== is) found.push(`the ${what} was ${was ?? 'none'} and is now ${is ?? 'none'}`);
  };
  if (!isSamePlace(saved.source, now.source))
    differs('source', formatEndpoint(saved.source), formatEndpoint(now.source));
  differs('filter', saved.filter, now.filter);
  // A token belongs to no cursor, and a job that moves to a change stream goes by the cursor that was saved.
  if (!now.changeStream && (saved.cursor || !saved.changeStream))
    differs('cursor', saved.cursor?.field, now.cursor?.field);

  // One that comes as another goes is taken for a change of address, which may well be a slip.
  const gone = destinations.filter((each) => !tables.some((table) => table.saved === each));
  for (const table of tables) {
    const { endpoint, exists, expires } = table;
    if (!table.saved) {
      if (gone.length > 0)
        differs(
          'destination',
          gone.map((each) => formatEndpoint(each.endpoint)).join(' and '),
          formatEndpoint(endpoint),
        );
    } else if (!exists) found.push(`the table ${endpoint.name} is gone`);
    else if (wasReplaced(table.saved.endpoint, endpoint))
      found.push(`the table ${endpoint.name} was replaced`);
    else if (isRelabelled(table)) found.push(`the label of the rows in ${endpoint.name} has changed`);
    else if (wasEmptied(table) && !expires) found.push(`the table ${endpoint.name} was emptied`);
  }
  return found;
}

/** Notes what each destination holds, and which are owed the history. One that was begun for others must start again. */
function withTables(state: StreamState, tables: readonly Match[], owesHistory: boolean): StreamState {
  const destinations = tables.map(
    ({ endpoint, mapping, hiding, purge, empty, rowLabel, refilledAt, saved }): DestinationRecord => ({
      endpoint,
      mapping,
      hiding,
      purge,
      refilledAt,
      populated: !empty,
      ...(rowLabel !== undefined && { rowLabel }),
      ...(owesHistory && (!saved || saved.needsBackfill) && { needsBackfill: true }),
    }),
  );
  const goesOn =
    destinations.some(({ needsBackfill }) => needsBackfill) && tables.every(({ saved }) => saved);
  return {
    ...state,
    destinations,
    plans: state.plans.filter(({ isWriterBackfill }) => goesOn || !isWriterBackfill),
  };
}

function welcome({ endpoint }: Match, adopt: boolean): Finding {
  return {
    level: 'warning',
    rule: 'writer-added',
    ...(adopt
      ? {
          message: `${endpoint.name} is new to the job, and gets only what changes from now on.`,
          fix: 'To send it the history, run with --full.',
        }
      : {
          message: `${endpoint.name} is new to the job, so the source is read once more to give it the history.`,
          fix: 'To start it from the watermark instead, run with --adopt-state.',
        }),
  };
}

function coversMore({ initial: was }: Identity, { initial: is }: Identity): boolean {
  return was != null && (is == null || isBefore(is, was));
}

/** The state from which the next plan reads the whole source again. */
export function startingOver(state: StreamState): StreamState {
  const rest = withoutPluginState(hasBegunPostSql(state) ? state : withoutLoadCycle(state));
  return { ...rest, watermark: null, plans: [], partlyLoaded: true };
}

/**
 * Whether a table whose rows may leave by themselves could also have been emptied by mistake. Loading it again
 * is right in both cases. This is done once for each watermark, or rows that expire at once would be sent on every run.
 */
function needsRefill(table: Match, state: StreamState): boolean {
  return wasEmptied(table) && !table.holdsOldRows && table.saved?.refilledAt !== refillMark(state);
}

/** A token moves on every run, so the commit of a real change removes its mark instead. */
function refillMark({ watermark }: StreamState): string {
  return isToken(watermark) ? 'token' : showCursor(watermark);
}

/** Why documents behind the watermark may be missing. `obstacle` is what rules out finishing a plan. */
function reasonsToReload(
  state: StreamState,
  saved: Identity,
  now: Identity,
  tables: readonly Match[],
  obstacle: string | undefined,
): Finding[] {
  const reasons = [
    coversMore(saved, now) &&
      !now.changeStream && { rule: 'initial-lowered', why: '`initial` was lowered or removed' },
    ...tables.map(
      (table) =>
        needsRefill(table, state) && {
          rule: 'table-empty',
          why: `the table ${table.endpoint.name} is empty, which its TTL or the job's deletes may not explain`,
        },
    ),
    obstacle !== undefined &&
      state.plans.some(({ kind }) => kind === 'full') && {
        rule: 'state-switched',
        why: `the unfinished full run is discarded, since ${obstacle}`,
      },
  ];
  return reasons
    .filter((reason) => reason !== false)
    .map(({ rule, why }) => ({
      level: 'warning',
      rule,
      message: `Everything is read again, because ${why}.`,
      fix: 'To keep the watermark instead, run with --adopt-state.',
    }));
}

function cautions(saved: Identity, now: Identity, tables: readonly Match[]): Finding[] {
  const found: [boolean, string, string][] = [
    [
      tables.some(isRemapped),
      'mapping-changed',
      'The columns or the transforms have changed, and rows written before stay as they were.',
    ],
    [
      wasReplaced(saved.source, now.source) && !saved.changeStream,
      'source-replaced',
      `${now.source.name} was dropped and made again, and its documents behind the watermark are not read.`,
    ],
    [
      saved.source.address !== now.source.address && isSamePlace(saved.source, now.source),
      'source-moved',
      `The source was on ${saved.source.address} and is now on ${now.source.address}. It has the same id, so the watermark is kept.`,
    ],
  ];
  return found
    .filter(([applies]) => applies)
    .map(([, rule, message]) => ({
      level: 'warning',
      rule,
      message,
      fix: 'To send every document again, run with --full.',
    }));
}

/** What rules out finishing a plan, although the watermark holds. */
function obstacleToResuming(
  state: StreamState,
  saved: Identity,
  now: Identity,
  tables: readonly Match[],
): string | undefined {
  if (saved.changeStream !== now.changeStream)
    return `the job ${now.changeStream ? 'now follows' : 'no longer follows'} a change stream`;
  // As after a rollback. The writer would take the rest of the plan for all of it.
  const forgetful = tables.find((table) => table.saved && table.stateful);
  return forgetful && !state.hasPluginState && state.plans.length > 0
    ? `state no longer says how much of ${forgetful.endpoint.name} it wrote`
    : undefined;
}

/** Compares the saved state with the job and its tables as they are now. */
export function matchState(
  state: StreamState,
  now: Identity,
  found: readonly Table[],
  adopt: boolean,
): MatchedState {
  const saved = state.identity;
  const tables = match(state, found);
  const current = withTables(
    { ...state, identity: now },
    tables,
    !adopt && saved !== null && state.watermark !== null,
  );
  if (!saved) return { state: current, keepsFingerprints: false, findings: [] };

  const added = tables.filter((table) => !table.saved);
  const changes = conflicts(state, saved, now, tables);
  const keepsRound = hasBegunPostSql(state) && added.length === 0;
  const afresh = (finding: Omit<Finding, 'rule'> | undefined): MatchedState => ({
    state: { ...withoutPluginState(keepsRound ? current : withoutLoadCycle(current)), plans: [] },
    keepsFingerprints: false,
    findings: finding ? [{ ...finding, rule: 'state-identity' }] : [],
  });

  const obstacle = obstacleToResuming(state, saved, now, tables);

  if (state.watermark === null) {
    if (obstacle) changes.push(obstacle);
    if (tables.some(isRemapped)) changes.push('the columns or the transforms have changed');
    if (changes.length === 0 && tables.length !== state.destinations.length)
      changes.push(`a writer was ${added.length > 0 ? 'added' : 'removed'}`);
    if (state.plans.length > 0 && wasReplaced(saved.source, now.source))
      changes.push(`${now.source.name} has changed`);
    if (coversMore(saved, now)) changes.push('`initial` was lowered');
    if (changes.length === 0) return { state: current, keepsFingerprints: false, findings: [] };
    const cause = changes.join(', and ');
    if (state.plans.length > 0)
      return afresh({
        level: 'warning',
        message: `The unfinished run is discarded, because ${cause}.`,
        fix: 'It starts again from the beginning.',
      });
    if (!state.loadCycle?.copied || keepsRound) return afresh(undefined);
    return afresh({
      level: 'warning',
      message: `The postSql that the last copy still owed is dropped, because ${cause}.`,
      fix: 'If it is needed, run it by hand.',
    });
  }
  if (changes.length === 0) {
    const reasons = reasonsToReload(state, saved, now, tables, obstacle);
    if (reasons.length > 0 && !adopt) {
      const refilled = withTables(
        current,
        tables.map((table) =>
          needsRefill(table, state) ? { ...table, refilledAt: refillMark(state) } : table,
        ),
        false,
      );
      return { state: startingOver(refilled), keepsFingerprints: false, findings: reasons };
    }
    const findings = [...cautions(saved, now, tables), ...added.map((each) => welcome(each, adopt))];
    if (obstacle && state.plans.length > 0) {
      const message = `The unfinished run is discarded, because ${obstacle}.`;
      const fix = 'If it was a backfill, repeat that, or use `sync verify --repair`.';
      const discarded = { level: 'warning', rule: 'state-switched', message, fix } as const;
      return { ...afresh(undefined), findings: [discarded, ...findings] };
    }
    return { state: current, keepsFingerprints: findings.length + reasons.length === 0, findings };
  }
  // A new label that has no rows yet would never get the documents behind the watermark.
  const mayAdopt = !tables.some((table) => isRelabelled(table) && table.empty);
  return afresh(
    adopt
      ? {
          level: 'warning',
          message: `The watermark is kept, although ${changes.join(', and ')}.`,
          fix: 'Documents behind it are not read. To send them, run with --full.',
        }
      : {
          level: 'fatal',
          message: `The saved watermark belongs to other data: ${changes.join(', and ')}.`,
          fix: `To load everything again, use \`sync state reset\`.${mayAdopt ? ' To keep the watermark, run with --adopt-state.' : ''}`,
        },
  );
}
