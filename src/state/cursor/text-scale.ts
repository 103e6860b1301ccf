import { DateTime, FixedOffsetZone } from 'luxon';
import { SyncError } from '../../plugin/errors.js';
import { outlineOf } from './outline.js';
import type { TimeScale } from './time-scale.js';

/** In order of significance. A part may be spelt as in Java, Moment or strftime. */
const PARTS = [
  { token: 'yyyy', spellings: ['yyyy', 'YYYY', '%Y'] },
  { token: 'MM', spellings: ['MM', '%m'] },
  { token: 'dd', spellings: ['dd', 'DD', '%d'] },
  { token: 'HH', spellings: ['HH', '%H'] },
  { token: 'mm', spellings: ['mm', '%M'] },
  { token: 'ss', spellings: ['ss', '%S'] },
];
const PIECE = /'[^']*'|%[a-zA-Z]|S+|yyyy|YYYY|MM|dd|DD|HH|mm|ss|./gs;

/** The longest step by which any zone turns its clocks back. */
const LONGEST_REPEAT = 2 * 3_600_000;
const DIGITS = { locale: 'en-US', numberingSystem: 'latn' } as const;

interface Pattern {
  write(time: DateTime): string;
  /** Captures the parts, from the year down to the second. */
  read: RegExp;
}

/** Text is compared as text, so only a format that runs from the year downwards orders by time. */
function compile(format: string): Pattern {
  const writers: ((time: DateTime) => string)[] = [];
  const readers: string[] = [];
  let depth = 0;
  for (const [piece] of format.matchAll(PIECE)) {
    const part = PARTS[depth];
    if (part?.spellings.includes(piece)) {
      writers.push((time) => time.toFormat(part.token, DIGITS));
      readers.push(`(\\d{${part.token.length}})`);
      depth++;
    } else if (!part && /^(S+|%f)$/.test(piece)) {
      const digits = piece === '%f' ? 6 : piece.length;
      writers.push((time) => time.toFormat('SSS', DIGITS).padEnd(digits, '0').slice(0, digits));
    } else if (/^%?[a-zA-Z]+$/.test(piece) && !/^[TZ]$/.test(piece)) {
      throw unordered(format);
    } else {
      const literal = piece.replace(/^'(.*)'$/s, '$1');
      writers.push(() => literal);
      if (part) readers.push(`\\D{${literal.length}}`);
    }
  }
  if (depth < 3) throw unordered(format);
  return {
    write: (time) => writers.map((write) => write(time)).join(''),
    read: new RegExp(`^${readers.join('')}`),
  };
}

function unordered(format: string): SyncError {
  return SyncError.refused(
    `The cursor format "${format}" does not give text that sorts by time.`,
    "Use yyyy, MM, dd, then any of HH, mm, ss and SSS, in that order, with other letters in 'quotes'.",
  );
}

export function textScale(format: string, timezone: string): TimeScale {
  const pattern = compile(format);
  const local = (time: number): DateTime => DateTime.fromMillis(time, { zone: timezone });
  return {
    // Fractions of a second are dropped, which can only widen a window.
    timeOf(value) {
      const [year, month, day, hour, minute, second] =
        (typeof value === 'string' ? pattern.read.exec(value) : null)?.slice(1).map(Number) ?? [];
      const time = DateTime.fromObject({ year, month, day, hour, minute, second }, { zone: timezone });
      if (year === undefined || !time.isValid) {
        throw SyncError.refused(
          `A cursor value of the form ${outlineOf(value)} does not have the format "${format}".`,
          'Correct `incremental.format`, or that value.',
        );
      }
      return Math.min(...time.getPossibleOffsets().map((each) => each.toMillis()));
    },
    // When clocks are about to go back, later stamps read earlier, so write this one as they will be.
    floor(time) {
      const offset = Math.min(local(time).offset, local(time + LONGEST_REPEAT).offset);
      return pattern.write(DateTime.fromMillis(time, { zone: FixedOffsetZone.instance(offset) }));
    },
    ceiling: (time) => pattern.write(local(time)),
  };
}
