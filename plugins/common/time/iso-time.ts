// Times in ISO 8601, to and from text. This is several times as fast as `Date`, and keeps every digit.
import {
  type Instant,
  MILLISECONDS_PER_DAY,
  type ParsedTime,
  SECONDS_PER_DAY,
  trimFraction,
} from '../../../src/plugin/index.js';

/** The starts of these years, in milliseconds since 1970. */
export const YEAR_0 = -62_167_219_200_000;
export const YEAR_10000 = 253_402_300_800_000;

const MAX_CACHED = 50_000;

const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)? ?(?:(Z)|([+-])([01]\d)(?:(:?)([0-5]\d)(?:\9([0-5]\d))?)?)?)?$/i;

/** Whether ISO 8601 can write the time without its extension for long and negative years. */
export function hasFourDigitYear(milliseconds: number): boolean {
  return milliseconds >= YEAR_0 && milliseconds < YEAR_10000;
}

/** Caches the results of `compute`. A full cache is emptied. */
export function memoize<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const cache = new Map<Key, Value>();
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) {
      if (cache.size >= MAX_CACHED) cache.clear();
      cache.set(key, (value = compute(key)));
    }
    return value;
  };
}

/** From days since 1970 to `yyyy-MM-dd`. */
export const formatDay = memoize((day: number) =>
  new Date(day * MILLISECONDS_PER_DAY).toISOString().slice(0, -14),
);

/** From `yyyy-MM-dd` to seconds since 1970. NaN for a day that the calendar lacks. */
const parseDay = memoize((date: string) => {
  const time = new Date(date);
  return time.getUTCDate() === Number(date.slice(8)) ? time.getTime() / 1000 : NaN;
});

const toSeconds = (hours = '0', minutes = '0', seconds = '0'): number =>
  Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);

/** Returns undefined for any other text, and for a day that the calendar lacks. */
export function parseIsoTime(text: string): ParsedTime | undefined {
  const parts = ISO_TIME.exec(text);
  if (!parts) return undefined;
  const [, date, hours, minutes, seconds, digits, utc, sign] = parts;
  const wall = parseDay(date!) + toSeconds(hours, minutes, seconds);
  if (Number.isNaN(wall)) return undefined;
  const offset = sign ? toSeconds(parts[8], parts[10], parts[11]) * (sign === '-' ? -1 : 1) : 0;
  return { seconds: wall - offset, fraction: digits ? trimFraction(digits) : '', isWall: !utc && !sign };
}

const twoDigits = (value: number): string => (value < 10 ? `0${value}` : String(value));

/** From seconds since 1970 to `yyyy-MM-ddTHH:mm:ss`. */
export function formatIsoSeconds(seconds: number, separator = 'T'): string {
  const day = Math.floor(seconds / SECONDS_PER_DAY);
  const second = seconds - day * SECONDS_PER_DAY;
  return `${formatDay(day)}${separator}${twoDigits((second / 3600) | 0)}:${twoDigits(((second / 60) | 0) % 60)}:${twoDigits(second % 60)}`;
}

/** `yyyy-MM-dd HH:mm:ss[.S]`, for the years 0 to 9999. */
export function formatSqlTime({ seconds, fraction }: Instant): string {
  return `${formatIsoSeconds(seconds, ' ')}${fraction && `.${fraction}`}`;
}
