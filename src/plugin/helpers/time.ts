// Points in time, and how to recognise those that are stored as numbers or as text.

export const SECONDS_PER_DAY = 86_400;
export const MILLISECONDS_PER_DAY = SECONDS_PER_DAY * 1000;

/** A point in time with every digit of its seconds. A `Date` holds only milliseconds. */
export interface Instant {
  /** Whole seconds since 1970. */
  seconds: number;
  /** The digits after the point, without trailing zeros. */
  fraction: string;
}

export interface ParsedTime extends Instant {
  /** Set if the text names no zone. `seconds` is then a wall-clock time, counted as if it were UTC. */
  isWall: boolean;
}

export function trimFraction(digits: string): string {
  return digits.replace(/0+$/, '');
}

export function instantFromMilliseconds(milliseconds: number): Instant {
  const seconds = Math.floor(milliseconds / 1000);
  return { seconds, fraction: trimFraction(String(milliseconds - seconds * 1000).padStart(3, '0')) };
}

/** Drops the digits after the milliseconds. */
export function instantToMilliseconds({ seconds, fraction }: Instant): number {
  return seconds * 1000 + Number(fraction.padEnd(3, '0').slice(0, 3));
}

export const EPOCH_UNITS = ['s', 'ms', 'us', 'ns'] as const;
export type EpochUnit = (typeof EPOCH_UNITS)[number];

const PER_SECOND: Record<EpochUnit, number> = { s: 1, ms: 1e3, us: 1e6, ns: 1e9 };
/** September 2001, in epoch seconds. No smaller number is taken for a time. */
export const EARLIEST_EPOCH = 1e9;

/** The unit in which a number is a time between 2001 and a day after `now`, which is in epoch milliseconds. */
export function epochUnit(value: number, now: number): EpochUnit | undefined {
  return EPOCH_UNITS.find((unit) => {
    const seconds = value / PER_SECOND[unit];
    return seconds >= EARLIEST_EPOCH && seconds * 1000 <= now + MILLISECONDS_PER_DAY;
  });
}

/**
 * The unit of most of the numbers that are times. Numbers in the future are left out, since a time cursor may have
 * some. Many numbers that are too small to be times mean a counter.
 */
export function inferUnit(values: readonly number[], now: number): EpochUnit | undefined {
  const distinct = [...new Set(values)];
  const units = distinct.map((value) => epochUnit(value, now));
  const countOf = (unit: EpochUnit): number => units.filter((each) => each === unit).length;
  const commonest = EPOCH_UNITS.reduce((best, unit) => (countOf(unit) > countOf(best) ? unit : best));
  const small = distinct.filter((value) => value > 1 && value < EARLIEST_EPOCH).length;
  return countOf(commonest) > 2 * small ? commonest : undefined;
}

/** The form of a text time that starts with its year, and so sorts by time. */
interface TextTime {
  /** The pieces of its format, from the date down to the fraction of a second. Joined, they are a `format`. */
  pieces: string[];
  /** Its offset from UTC in minutes. Absent if it names no zone. */
  offset?: number;
  /** The day, as in 2026-01-31. */
  day: string;
}

const YEAR_FIRST = new RegExp(
  '^(?<year>\\d{4})(?<dash>[-/.]?)(?<month>0[1-9]|1[0-2])\\k<dash>(?<day>0[1-9]|[12]\\d|3[01])' +
    '(?:(?<gap>[T _-]?)(?:[01]\\d|2[0-3])(?<colon>[:.-]?)[0-5]\\d' +
    '(?<seconds>\\k<colon>[0-5]\\d(?:(?<point>[.,]?)(?<fraction>\\d{1,9}))?)?)?' +
    ' ?(?:(?<utc>Z|UTC|GMT)|(?<sign>[+-])(?<hours>[01]\\d):?(?<minutes>[0-5]\\d)?(?: UTC|\\[[\\w/+-]+\\])?)?$',
);

/** Undefined for text that is not such a time. */
export function textTime(text: string): TextTime | undefined {
  const parts = YEAR_FIRST.exec(text)?.groups as Partial<Record<string, string>> | undefined;
  if (!parts) return undefined;
  const { dash = '', gap, colon = '', seconds, point = '', fraction, utc, sign, hours, minutes = 0 } = parts;
  // A day with a number after it, such as 2026-01-31-07, is a serial number.
  if (gap === undefined && sign !== undefined) return undefined;
  const pieces = [
    `yyyy${dash}MM${dash}dd`,
    gap !== undefined && `${gap === 'T' ? "'T'" : gap}HH${colon}mm`,
    seconds !== undefined && `${colon}ss`,
    fraction !== undefined && point + 'S'.repeat(fraction.length),
  ].filter((piece) => piece !== false);
  const offset = sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) : utc ? 0 : undefined;
  return { pieces, offset, day: [parts.year, parts.month, parts.day].join('-') };
}

interface TextFormat {
  format: string;
  /** The offsets from UTC that the texts name, in minutes, lowest first. */
  offsets: number[];
}

/**
 * The most exact format that all the times among `texts` start with. Undefined if most texts are not times that
 * start with their year, or if even their dates are written in different ways.
 */
export function inferFormat(texts: readonly string[], now: number): TextFormat | undefined {
  const distinct = [...new Set(texts)].filter((text) => /\d/.test(text));
  const all = distinct.flatMap((text) => textTime(text) ?? []);
  if (all.length === 0 || all.length * 2 < distinct.length) return undefined;
  // A time in the future is often a placeholder, such as 9999-12-31, whose format may differ from the others.
  const tomorrow = new Date(now + MILLISECONDS_PER_DAY).toISOString().slice(0, 10);
  const past = all.filter(({ day }) => day <= tomorrow);
  const times = past.length > 0 ? past : all;

  const { pieces } = times[0]!;
  const differing = pieces.findIndex((piece, index) => times.some((time) => time.pieces[index] !== piece));
  if (differing === 0) return undefined;
  return {
    format: (differing < 0 ? pieces : pieces.slice(0, differing)).join(''),
    offsets: [...new Set(times.flatMap(({ offset }) => offset ?? []))].sort((a, b) => a - b),
  };
}
