// The survey of a cursor, as every database reader makes it. A reader supplies only the queries.
import {
  type CursorType,
  type CursorValue,
  type Field,
  type Finding,
  MILLISECONDS_PER_DAY,
  pluralize,
  type Survey,
  type SurveyRequest,
} from '../../../src/plugin/index.js';

/** Counts may stop here, so that a run with nothing new reads a bounded part of the index. */
export const COUNT_LIMIT = 100_000;
/** A value this little ahead of the clock comes from a write during the survey, or from ordinary clock skew. */
const FUTURE_TOLERANCE = 60_000;
/** A cursor of whole days needs more: in half of the world, the date is ahead of UTC's for some hours. */
const FUTURE_TOLERANCE_OF_DAYS = MILLISECONDS_PER_DAY;

/** The type that a cursor's values have in a batch, and their format if they are times as text. */
export interface CursorForm {
  type: CursorType;
  format?: string;
}

/** The form of a cursor on a timestamp or a date column. Undefined for any other column. */
export function timeCursorForm({ type, scale = 0 }: Omit<Field, 'name'>): CursorForm | undefined {
  if (type === 'date') return { type: 'string', format: 'yyyy-MM-dd' };
  if (type !== 'timestamp') return undefined;
  return scale <= 3
    ? { type: 'date' }
    : { type: 'string', format: `yyyy-MM-dd'T'HH:mm:ss.${'S'.repeat(scale)}'Z'` };
}

/** Both limits are undefined if the cursor is not a time. */
export interface CursorLimits {
  /** The greatest value that a write can have set by now. */
  ceiling: CursorValue | undefined;
  /** A value above this one is in the future, even with the tolerance. */
  future: CursorValue | undefined;
}

export interface CursorStats {
  /** The greatest value that is not above `ceiling`. */
  bound: CursorValue | undefined;
  /** The rows that have no usable value. */
  missing: number;
  /** The rows whose value is above `future`. */
  ahead: number;
  /** Whether any value is not above `future`. It is rarely asked, so it may run a query of its own. */
  hasValueUpToFuture(): boolean | Promise<boolean>;
}

interface SurveyedCursor extends Partial<CursorForm> {
  /** The server's time, in epoch milliseconds. */
  clock: number;
  isWholeDays?: boolean;
  /** How findings describe the rows that are `missing`: "3 {noun}s have {lack}". */
  wording?: { noun: string; lack: string };
  /** Ignores the job's filter, so that an index can answer and a selective filter does not hold the watermark back. */
  fetchStats(limits: CursorLimits): Promise<CursorStats>;
}

export async function surveyCursor(
  request: SurveyRequest,
  cursor: SurveyedCursor,
): Promise<Survey & { findings: Finding[] }> {
  const { field } = request;
  const { clock, type, format, isWholeDays, wording } = cursor;
  const { noun, lack } = wording ?? { noun: 'row', lack: `NULL in ${field}` };
  const valueAt = (time: number): CursorValue | undefined => type && request.ceiling(type, time, format);
  const stats = await cursor.fetchStats({
    ceiling: valueAt(clock),
    future: valueAt(clock + (isWholeDays ? FUTURE_TOLERANCE_OF_DAYS : FUTURE_TOLERANCE)),
  });
  const { bound, missing, ahead } = stats;
  const some = (count: number, singular: string, plural: string): string =>
    `${count >= COUNT_LIMIT ? 'At least ' : ''}${pluralize(count, noun)} ${count === 1 ? singular : plural}`;

  const findings: Finding[] = [];
  if (missing > 0 && bound !== undefined) {
    findings.push({
      level: 'warning',
      rule: 'cursor-missing',
      message: `${some(missing, 'has', 'have')} ${lack}, so no incremental run sees their changes.`,
      fix: `Make every write set ${field}. Until then, only a full copy or the audit sends them.`,
    });
  } else if (missing > 0 && ahead === 0) {
    findings.push({
      level: 'fatal',
      rule: 'cursor-missing',
      message: `Every ${noun} has ${lack}, so the cursor can find no change.`,
      fix: 'Set `incremental.cursor` to a field that every write sets, or remove `incremental` to copy everything each time.',
    });
  }
  if (ahead > 0 && bound === undefined && !(await stats.hasValueUpToFuture())) {
    findings.push({
      level: 'fatal',
      rule: 'cursor-future',
      message: `Every value of the cursor ${field} is in the future, so it does not tell when a ${noun} changed.`,
      fix: 'Give it the right `unit` or `timezone`, or use a field that every write sets to the current time.',
    });
  } else if (ahead > 0) {
    findings.push({
      level: 'warning',
      rule: 'cursor-future',
      message: `${some(ahead, 'is', 'are')} dated in the future by ${field}. They are copied, and do not move the watermark.`,
      fix: "Correct them, or the writer's clock. If they are right, set `timezone`, or `unit: none` for a counter.",
    });
  }
  return { clock, type, format, bound, withoutCursor: missing, findings };
}

/** The warning for a cursor that no index can serve. `cause` starts the message. */
export function missingIndexFinding(cause: string, table: string, fix: string): Finding {
  const message = `${cause}, so every run scans all of ${table}.`;
  return { level: 'warning', rule: 'cursor-index', message, fix };
}
