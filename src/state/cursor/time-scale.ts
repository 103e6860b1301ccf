// Converts between the values of a time cursor and the clock, for each way in which a time can be stored.
import { DateTime, FixedOffsetZone, type Zone } from 'luxon';
import { type CursorType, type CursorValue, dateCursor, rank } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import type { EpochUnit } from '../../plugin/helpers/time.js';
import { formatTimePattern } from '../../plugin/helpers/time-pattern.js';
import type { CursorSpec } from '../schema.js';

/** How a time cursor's values relate to the clock, in epoch milliseconds. */
export interface TimeScale {
  timeOf(value: CursorValue): number;
  /** No value stamped at `time` or later is below this. */
  floor(time: number): CursorValue;
  /** The greatest value that a write at `time` can be stamped with. */
  ceiling(time: number): CursorValue;
}

const seconds = (time: number): number => Math.min(Math.max(Math.floor(time / 1000), 0), 0xffffffff);
const hexSeconds = (time: number): string => seconds(time).toString(16).padStart(8, '0');

const BSON_SCALES: Partial<Record<CursorType, TimeScale>> = {
  date: { timeOf: (value) => Number(rank(value)), floor: dateCursor, ceiling: dateCursor },
  timestamp: {
    timeOf: (value) => Number(BigInt(rank(value)) >> 32n) * 1000,
    floor: (time) => ({ $timestamp: { t: seconds(time), i: 0 } }),
    ceiling: (time) => ({ $timestamp: { t: seconds(time), i: 0xffffffff } }),
  },
  objectId: {
    timeOf: (value) => parseInt(String(rank(value)).slice(0, 8), 16) * 1000,
    floor: (time) => ({ $oid: hexSeconds(time).padEnd(24, '0') }),
    ceiling: (time) => ({ $oid: hexSeconds(time).padEnd(24, 'f') }),
  },
};

function ticksScale(perMillisecond: bigint): TimeScale {
  return {
    timeOf: (value) => {
      const ticks = rank(value);
      return typeof ticks === 'bigint'
        ? Number(ticks / perMillisecond)
        : Math.floor(Number(ticks) / Number(perMillisecond));
    },
    floor: (time) => ({ $numberLong: String(BigInt(time) * perMillisecond) }),
    ceiling: (time) => ({ $numberLong: String(BigInt(time + 1) * perMillisecond - 1n) }),
  };
}

const UNIT_SCALES: Record<EpochUnit, TimeScale> = {
  s: {
    timeOf: (value) => Math.floor(Number(rank(value)) * 1000),
    floor: (time) => ({ $numberLong: String(Math.floor(time / 1000)) }),
    ceiling: (time) => ({ $numberDouble: String(time / 1000) }),
  },
  ms: ticksScale(1n),
  us: ticksScale(1000n),
  ns: ticksScale(1_000_000n),
};

/** Shows the form of a value but not its content, which a step may hide: "31 Jan" becomes "99 xxx". */
function maskValue(value: CursorValue): string {
  return JSON.stringify(value)
    .replace(/[\p{L}\p{M}]/gu, 'x')
    .replace(/\p{N}/gu, '9');
}

/** For a number that is stored as text. From 2001 to 2286 its width is constant, so it sorts by time. */
function digitsScale(numbers: TimeScale): TimeScale {
  const toDigits = (value: CursorValue): string => String(rank(value)).replace(/\..*/, '');
  return {
    timeOf(value) {
      if (typeof value === 'string' && /^\d+$/.test(value)) return numbers.timeOf({ $numberLong: value });
      throw SyncError.refused(
        `A cursor value of the form ${maskValue(value)} is not a whole number, as the cursor's other values are.`,
        'Correct that value.',
      );
    },
    floor: (time) => toDigits(numbers.floor(time)),
    ceiling: (time) => toDigits(numbers.ceiling(time)),
  };
}

/** The parts of a `format`, from the year down. Each has its Java spelling first, then those of Moment and strftime. */
const PARTS = [
  ['yyyy', 'YYYY', '%Y'],
  ['MM', '%m'],
  ['dd', 'DD', '%d'],
  ['HH', '%H'],
  ['mm', '%M'],
  ['ss', '%S'],
] as const;
const PIECE = /'[^']*'|%[a-zA-Z]|S+|yyyy|YYYY|MM|dd|DD|HH|mm|ss|./gs;

/** The longest step by which any zone turns its clocks back. */
const LONGEST_REPEAT = 2 * 3_600_000;
const LOCALE = { locale: 'en-US', numberingSystem: 'latn' } as const;

/**
 * Translates a cursor's `format` into a Java pattern. `prefix` captures the year down to the second from the start of a
 * value, whatever its separators are. Text is compared as text, so a format in any other order is refused.
 */
function parseFormat(format: string): { pattern: string; prefix: RegExp } {
  let [pattern, prefix, depth] = ['', '^', 0];
  for (const [piece] of format.matchAll(PIECE)) {
    const part = PARTS[depth];
    if (part?.some((spelling) => spelling === piece)) {
      pattern += part[0];
      prefix += `(\\d{${part[0].length}})`;
      depth++;
    } else if (!part && /^(S+|%f)$/.test(piece)) {
      pattern += piece === '%f' ? 'SSSSSS' : piece;
    } else if (/^%?[a-zA-Z]+$/.test(piece) && !/^[TZ]$/.test(piece)) {
      throw unsortableFormat(format);
    } else {
      const literal = piece.replace(/^'(.*)'$/s, '$1');
      // A quote is written as two quotes.
      if (literal) pattern += `'${literal.replace("'", '')}'`;
      if (part) prefix += `\\D{${literal.length}}`;
    }
  }
  if (depth < 3) throw unsortableFormat(format);
  return { pattern, prefix: new RegExp(prefix) };
}

function unsortableFormat(format: string): SyncError {
  return SyncError.refused(
    `The cursor format "${format}" does not give text that sorts by time.`,
    "Use yyyy, MM, dd, then any of HH, mm, ss and SSS, in that order, with other letters in 'quotes'.",
  );
}

export function textScale(format: string, timezone: string): TimeScale {
  const { pattern, prefix } = parseFormat(format);
  const write = (time: number, zone: string | Zone): string => {
    const local = DateTime.fromMillis(time, { zone, ...LOCALE });
    return formatTimePattern(pattern, local, local.toFormat('SSS'));
  };
  const offsetAt = (time: number): number => DateTime.fromMillis(time, { zone: timezone }).offset;
  return {
    // Fractions of a second are dropped, which can only widen a window.
    timeOf(value) {
      const [year, month, day, hour, minute, second] =
        (typeof value === 'string' ? prefix.exec(value) : null)?.slice(1).map(Number) ?? [];
      const time = DateTime.fromObject({ year, month, day, hour, minute, second }, { zone: timezone });
      if (year === undefined || !time.isValid) {
        throw SyncError.refused(
          `A cursor value of the form ${maskValue(value)} does not have the format "${format}".`,
          'Correct `incremental.format`, or that value.',
        );
      }
      return Math.min(...time.getPossibleOffsets().map((each) => each.toMillis()));
    },
    // Just before the clocks go back, later times sort lower as text. So use the offset that they will have.
    floor(time) {
      const offset = Math.min(offsetAt(time), offsetAt(time + LONGEST_REPEAT));
      return write(time, FixedOffsetZone.instance(offset));
    },
    ceiling: (time) => write(time, timezone),
  };
}

/** Undefined for a cursor that is not a time. */
export function timeScale(type: CursorType, { unit, format, timezone }: CursorSpec): TimeScale | undefined {
  const numbers = unit && unit !== 'none' ? UNIT_SCALES[unit] : undefined;
  if (type === 'number') return numbers;
  if (type === 'string')
    return format ? textScale(format, timezone ?? 'UTC') : numbers && digitsScale(numbers);
  return BSON_SCALES[type];
}

/** False for text that does not have the scale's format. */
export function isOnScale(scale: TimeScale, value: CursorValue): boolean {
  try {
    scale.timeOf(value);
    return true;
  } catch {
    return false;
  }
}
