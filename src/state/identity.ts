// The identity rules: a watermark that belongs to other data would silently skip rows.
import { isBefore } from '../plugin/cursor.js';
import type { Finding } from '../plugin/errors.js';
import type { Endpoint } from '../plugin/reader.js';
import type { Destination } from '../plugin/writer.js';
import { postSqlBegun, withoutRound } from './round.js';
import type { Identity, StreamState } from './stream-state.js';

type Table = Pick<Destination, 'exists' | 'empty' | 'expires'>;

export interface Reconciled {
  /** The state that this run starts from. */
  state: StreamState;
  /** Whether the saved fingerprints still describe the destination. */
  keepsFingerprints: boolean;
  findings: Finding[];
}

const where = ({ address, name }: Endpoint): string => `${name} on ${address}`;
const sameInstance = (a: Endpoint, b: Endpoint): boolean => a.instance !== null && a.instance === b.instance;
const replaced = (a: Endpoint, b: Endpoint): boolean =>
  a.instance !== null && b.instance !== null && a.instance !== b.instance;

/** A server may be reached under a new address, as long as it shows the very same collection or table. */
function samePlace(a: Endpoint, b: Endpoint): boolean {
  return a.name === b.name && (a.address === b.address || sameInstance(a, b));
}

/** Whether the state was saved for this very destination. */
export function knowsDestination(identity: Identity | undefined, destination: Endpoint): boolean {
  const saved = identity?.destination;
  return saved !== undefined && samePlace(saved, destination) && !replaced(saved, destination);
}

function conflicts(saved: Identity, now: Identity, table: Table, populated: boolean): string[] {
  const found: string[] = [];
  const differs = (what: string, was: string | null | undefined, is: string | null | undefined): void => {
    if (was !== is) found.push(`the ${what} was ${was ?? 'none'} and is now ${is ?? 'none'}`);
  };
  if (!samePlace(saved.source, now.source)) differs('source', where(saved.source), where(now.source));
  differs('filter', saved.filter, now.filter);
  // A token belongs to no cursor, and a job that moves to a change stream goes by the cursor that was saved.
  if (!now.changeStream && (saved.cursor || !saved.changeStream))
    differs('cursor', saved.cursor?.field, now.cursor?.field);

  const { name } = now.destination;
  if (!samePlace(saved.destination, now.destination))
    differs('destination', where(saved.destination), where(now.destination));
  else if (!table.exists) found.push(`the table ${name} is gone`);
  else if (replaced(saved.destination, now.destination)) found.push(`the table ${name} was replaced`);
  else if (populated && table.empty && !table.expires) found.push(`the table ${name} was emptied`);
  return found;
}

function coversMore({ initial: was }: Identity, { initial: is }: Identity): boolean {
  return was != null && (is == null || isBefore(is, was));
}

function cautions(saved: Identity, now: Identity, table: Table, populated: boolean): Finding[] {
  const found: [boolean, string, string][] = [
    [
      saved.mapping !== now.mapping,
      'mapping-changed',
      'The columns have changed, and rows written before stay as they were.',
    ],
    [
      coversMore(saved, now) && !now.changeStream,
      'initial-lowered',
      '`initial` was lowered or removed, and the documents below its old value are not read.',
    ],
    [
      populated && table.empty && table.expires,
      'table-empty',
      `The table ${now.destination.name} is empty, which its TTL may explain, or the job's deletes.`,
    ],
    [
      replaced(saved.source, now.source) && !saved.changeStream,
      'source-replaced',
      `${now.source.name} was dropped and made again, and its documents behind the watermark are not read.`,
    ],
    [
      saved.source.address !== now.source.address && samePlace(saved.source, now.source),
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

/** Compares the saved state with the job and the table as they are now. */
export function reconcile(state: StreamState, now: Identity, table: Table, adopt: boolean): Reconciled {
  const saved = state.identity;
  const current = { ...state, identity: now, populated: !table.empty };
  if (!saved) return { state: current, keepsFingerprints: false, findings: [] };

  const found = conflicts(saved, now, table, state.populated);
  const keepsRound = postSqlBegun(state) && samePlace(saved.destination, now.destination);
  const afresh = (finding: Omit<Finding, 'rule'> | undefined): Reconciled => ({
    state: { ...(keepsRound ? current : withoutRound(current)), plans: [] },
    keepsFingerprints: false,
    findings: finding ? [{ ...finding, rule: 'state-identity' }] : [],
  });

  const hasSwitched = saved.changeStream !== now.changeStream;
  const switched = `the job ${now.changeStream ? 'now follows' : 'no longer follows'} a change stream`;

  if (state.watermark === null) {
    if (hasSwitched) found.push(switched);
    if (saved.mapping !== now.mapping) found.push('the columns have changed');
    if (coversMore(saved, now)) found.push('`initial` was lowered');
    if (found.length === 0) return { state: current, keepsFingerprints: false, findings: [] };
    const message = `The unfinished run is discarded, because ${found.join(', and ')}.`;
    return afresh(
      state.plans.length > 0
        ? { level: 'warning', message, fix: 'It starts again from the beginning.' }
        : undefined,
    );
  }
  if (found.length === 0) {
    const findings = cautions(saved, now, table, state.populated);
    if (hasSwitched && state.plans.length > 0) {
      const message = `The unfinished run is discarded, because ${switched}.`;
      const fix = 'If it was a backfill or a --full run, use `sync verify --repair`.';
      const discarded = { level: 'warning', rule: 'state-switched', message, fix } as const;
      return { ...afresh(undefined), findings: [discarded, ...findings] };
    }
    return { state: current, keepsFingerprints: findings.length === 0, findings };
  }
  return afresh(
    adopt
      ? {
          level: 'warning',
          message: `The watermark is kept, although ${found.join(', and ')}.`,
          fix: 'Documents behind it are not read. To send them, run with --full.',
        }
      : {
          level: 'fatal',
          message: `The saved watermark belongs to other data: ${found.join(', and ')}.`,
          fix: 'To load everything again, use `sync state reset`. To keep the watermark, run with --adopt-state.',
        },
  );
}
