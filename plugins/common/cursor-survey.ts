// What the surveys of all readers have in common.
import type { Rule } from '../../src/plugin/errors.js';
import type { CursorType, Field } from '../../src/plugin/index.js';
import { counted } from '../../src/plugin/text.js';

/** Counts may stop here, so that a run with nothing new reads a bounded part of the index. */
export const COUNT_LIMIT = 100_000;
/** Stamps this little ahead of the clock are writes made during the survey, or ordinary skew. */
export const FUTURE_TOLERANCE = 60_000;

export interface CursorCounts {
  field: string;
  /** The rows that have no usable value, and those that are dated past the tolerance. */
  missing: number;
  ahead: number;
}

/** `lack` continues "3 rows have …". */
export function countRules<Facts extends CursorCounts>(
  noun: 'row' | 'document',
  lack: (facts: Facts) => string = ({ field }) => `NULL in ${field}`,
): Rule<Facts>[] {
  const some = (count: number, one: string, many: string): string =>
    `${count >= COUNT_LIMIT ? 'At least ' : ''}${counted(count, noun)} ${count === 1 ? one : many}`;
  return [
    {
      rule: 'cursor-missing',
      level: 'warning',
      test: (facts) =>
        facts.missing > 0
          ? {
              message: `${some(facts.missing, 'has', 'have')} ${lack(facts)}, so no incremental run sees their changes.`,
              fix: `Make every write set ${facts.field}. A first load or a full copy sends them as they are.`,
            }
          : undefined,
    },
    {
      rule: 'cursor-future',
      level: 'warning',
      test: ({ field, ahead }) =>
        ahead > 0
          ? {
              message: `${some(ahead, 'is', 'are')} dated in the future by ${field}. They are copied, and do not move the watermark.`,
              fix: "Correct them, or the writer's clock. If all are, check `unit` and `timezone`.",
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
