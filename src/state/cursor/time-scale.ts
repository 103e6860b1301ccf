import { type CursorType, type CursorValue, dateCursor, rank } from '../../plugin/cursor.js';
import { SyncError } from '../../plugin/errors.js';
import type { EpochUnit } from '../../plugin/helpers/time-forms.js';
import { outlineOf } from './outline.js';
import type { CursorSpec } from '../schema.js';
import { textScale } from './text-scale.js';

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

/** For a number that is stored as its digits. From 2001 to 2286 they keep their width, and so sort by time. */
function digitsScale(numbers: TimeScale): TimeScale {
  const digitsOf = (value: CursorValue): string => String(rank(value)).replace(/\..*/, '');
  return {
    timeOf(value) {
      if (typeof value === 'string' && /^\d+$/.test(value)) return numbers.timeOf({ $numberLong: value });
      throw SyncError.refused(
        `A cursor value of the form ${outlineOf(value)} is not a whole number, as the cursor's other values are.`,
        'Correct that value.',
      );
    },
    floor: (time) => digitsOf(numbers.floor(time)),
    ceiling: (time) => digitsOf(numbers.ceiling(time)),
  };
}

/** Undefined for a cursor that is no time. */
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
