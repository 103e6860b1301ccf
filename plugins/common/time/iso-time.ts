import type { Output } from '../bson/output.js';

export const MILLISECONDS_PER_DAY = 86_400_000;
export const YEAR_0 = -62_167_219_200_000;
export const YEAR_10000 = 253_402_300_800_000;
const MOST_DAYS_KEPT = 50_000;

function twoDigits(bytes: Buffer, at: number, value: number): void {
  const tens = (value / 10) | 0;
  bytes[at] = 48 + tens;
  bytes[at + 1] = 48 + value - 10 * tens;
}

const dayTexts = new Map<number, Buffer>();

/** `yyyy-MM-ddT`. Formatting is slow and days repeat, so recent ones are kept. */
function dayText(day: number): Buffer {
  let text = dayTexts.get(day);
  if (!text) {
    if (dayTexts.size >= MOST_DAYS_KEPT) dayTexts.clear();
    text = Buffer.from(new Date(day * MILLISECONDS_PER_DAY).toISOString().slice(0, 11));
    dayTexts.set(day, text);
  }
  return text;
}

/** Writes what `toISOString` gives, for the years 0 to 9999. */
export function writeIsoTime(out: Output, time: number): void {
  const day = Math.floor(time / MILLISECONDS_PER_DAY);
  const millisecond = (time - day * MILLISECONDS_PER_DAY) | 0;
  const second = (millisecond / 1000) | 0;
  out.append(dayText(day));
  const at = out.claim(13);
  const { bytes } = out;
  twoDigits(bytes, at, (second / 3600) | 0);
  bytes[at + 2] = bytes[at + 5] = 58;
  twoDigits(bytes, at + 3, ((second / 60) | 0) % 60);
  twoDigits(bytes, at + 6, second % 60);
  bytes[at + 8] = 46;
  twoDigits(bytes, at + 9, ((millisecond % 1000) / 10) | 0);
  bytes[at + 11] = 48 + (millisecond % 10);
  bytes[at + 12] = 90;
}

const pair = (value: number): string => (value < 10 ? `0${value}` : String(value));
const dates = new Map<number, string>();

/** What `toISOString` gives for epoch seconds, as far as the seconds, at a fraction of its cost. */
export function isoSeconds(seconds: number, separator = 'T'): string {
  const day = Math.floor(seconds / 86_400);
  const date = remembered(dates, day, () => new Date(day * MILLISECONDS_PER_DAY).toISOString().slice(0, -14));
  const second = seconds - day * 86_400;
  return `${date}${separator}${pair((second / 3600) | 0)}:${pair(((second / 60) | 0) % 60)}:${pair(second % 60)}`;
}

const midnights = new Map<string, number>();

/** The epoch seconds at which `yyyy-MM-dd` starts. NaN for a day that the calendar lacks. */
export function midnightOf(date: string): number {
  return remembered(midnights, date, () => {
    const time = new Date(date);
    return time.getUTCDate() === Number(date.slice(8)) ? time.getTime() / 1000 : NaN;
  });
}

/** Forgets all when it holds too many. */
export function remembered<Key, Value>(known: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = known.get(key);
  if (value === undefined) {
    if (known.size >= MOST_DAYS_KEPT) known.clear();
    known.set(key, (value = make()));
  }
  return value;
}
