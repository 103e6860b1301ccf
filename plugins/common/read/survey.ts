// What the surveys of all readers have in common.
import {
  type CursorType,
  type CursorValue,
  type Field,
  pluralize,
  type Rule,
} from '../../../src/plugin/index.js';

/** Counts may stop here, so that a run with nothing new reads a bounded part of the index. */
export const COUNT_LIMIT = 100_000;
/** Stamps this little ahead of the clock are writes made during the survey, or ordinary skew. */
export const FUTURE_TOLERANCE = 60_000;

/** For a cursor of whole days it is longer: in half of the world, the day is ahead of UTC's for some hours. */
export function futureTolerance(isDay: boolean): number {
  return isDay ? 86_400_000 : FUTURE_TOLERANCE;
}

export interface CursorCounts {
  field: string;
  /** The rows that have no usable value, and those that are dated past the tolerance. */
  missing: number;
  ahead: number;
  /** Absent if no row has a value that can become the watermark. */
  bound: CursorValue | undefined;
  /** Whether every value is past the tolerance. A row that is written during the survey is above the clock, but not past it. */
  isAllAhead: boolean;
}

/** `lack` continues "3 rows have …". */
export function countRules<Facts extends CursorCounts>(
  noun: 'row' | 'document',
  lack: (facts: Facts) => string = ({ field }) => `NULL in ${field}`,
): Rule<Facts>[] {
  const some = (count: number, one: string, many: string): string =>
    `${count >= COUNT_LIMIT ? 'At least ' : ''}${pluralize(count, noun)} ${count === 1 ? one : many}`;
  return [
    {
      rule: 'cursor-missing',
      level: 'fatal',
      test: (facts) =>
        facts.bound === undefined && facts.ahead === 0 && facts.missing > 0
          ? {
              message: `Every ${noun} has ${lack(facts)}, so the cursor can find no change.`,
              fix: 'Set `incremental.cursor` to a field that every write sets, or remove `incremental` to copy everything each time.',
            }
          : undefined,
    },
    {
      rule: 'cursor-future',
      level: 'fatal',
      test: ({ field, isAllAhead }) =>
        isAllAhead
          ? {
              message: `Every value of the cursor ${field} is in the future, so it does not tell when a ${noun} changed.`,
              fix: 'Give it the right `unit` or `timezone`, or use a field that every write sets to the current time.',
            }
          : undefined,
    },
    {
      rule: 'cursor-missing',
      level: 'warning',
      test: (facts) =>
        facts.bound !== undefined && facts.missing > 0
          ? {
              message: `${some(facts.missing, 'has', 'have')} ${lack(facts)}, so no incremental run sees their changes.`,
              fix: `Make every write set ${facts.field}. A first load or a full copy sends them as they are.`,
            }
          : undefined,
    },
    {
      rule: 'cursor-future',
      level: 'warning',
      test: ({ field, isAllAhead, ahead }) =>
        !isAllAhead && ahead > 0
          ? {
              message: `${some(ahead, 'is', 'are')} dated in the future by ${field}. They are copied, and do not move the watermark.`,
              fix: "Correct them, or the writer's clock. If they are right, set `timezone`, or `unit: none` for a counter.",
            }
          : undefined,
    },
  ];
}

export interface CursorForm {
  type: CursorType;
  format?: string;
}

/** The cursor that a timestamp or a date makes, as it travels. Undefined for any other field. */
export function timeCursorOf({ type, scale = 0 }: Omit<Field, 'name'>): CursorForm | undefined {
  if (type === 'date') return { type: 'string', format: 'yyyy-MM-dd' };
  if (type !== 'timestamp') return undefined;
  return scale <= 3
    ? { type: 'date' }
    : { type: 'string', format: `yyyy-MM-dd'T'HH:mm:ss.${'S'.repeat(scale)}'Z'` };
}
