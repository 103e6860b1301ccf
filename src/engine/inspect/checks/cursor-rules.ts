// The engine's rules for a cursor. They are applied when the source is surveyed.
import type { Rule } from '../../../plugin/errors.js';
import { formatDuration } from '../../../plugin/helpers/text.js';
import { extraLookback, type Inference, offsetSpread } from '../../../state/cursor/inference.js';
import type { CursorFacts } from '../../../state/rules/window.js';

export const CURSOR_RULES: Rule<CursorFacts & Inference>[] = [
  {
    rule: 'cursor-text-order',
    level: 'fatal',
    test({ field, spec, unordered, lookback }) {
      if (unordered !== undefined)
        return {
          message: `The cursor ${field} is text that does not sort in the order in which it is written, so changes would be missed.`,
          fix: 'Use a date, a number, or text that starts with the year and pads every part, as 2026-01-31 09:00:00 does.',
        };
      const spread = offsetSpread(spec);
      if (spread <= extraLookback(spec) || spread + extraLookback(spec) <= lookback) return undefined;
      return {
        message: `The cursor ${field} is text with UTC offsets that are ${formatDuration(spread)} apart, so it does not sort by time, and changes would be missed.`,
        fix: 'Write it in UTC, or add `lookback: 26h` to `incremental`, which covers every zone.',
      };
    },
  },
  {
    rule: 'cursor-not-time',
    level: 'warning',
    test({ field, type, spec, scale, unordered }) {
      if (scale ?? unordered) return undefined;
      const repair = '`sync verify --repair` copies what was missed.';
      const timeOptions = type === 'number' ? 'its `unit`' : 'its `format` and `timezone`';
      const isDeclaredCounter = spec.unit === 'none' && !spec.inferred;
      return {
        message: `The cursor ${field} is a ${type} that is not known to be a time, so there is no lookback, and late commits can be missed.`,
        fix: isDeclaredCounter
          ? repair
          : `If it is a time, add ${timeOptions} to \`incremental\`. Otherwise ${repair}`,
      };
    },
  },
  {
    rule: 'cursor-inserts-only',
    level: 'warning',
    test: ({ field, type }) =>
      type === 'objectId' && {
        message: `The cursor ${field} is an ObjectId, which sees inserts only: updates are not copied.`,
        fix: 'To copy updates, use a field that every write sets to the current time.',
      },
  },
];
