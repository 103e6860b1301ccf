// Times to and from text, with every digit of their seconds.
import { DateTime } from 'luxon';
import { z } from 'zod';
import { option } from '../../../src/plugin/index.js';
import { isoSeconds, remembered } from './iso-time.js';
import { type Instant, type Moment, parseMoment, WallClock } from './wall-clock.js';

export type { Instant };

const pattern = z
  .string()
  .min(1)
  .refine(
    // The library would print any other letter as it is, or as something else than Java does.
    (format) => !/['a-z]/i.test(format.replace(/'[^']*'|[yuMdEHhamsSXZ]/g, '')),
    "must use only the letters y u M d E H h a m s S X Z, and put other text in quotes, as in yyyy-MM-dd'T'HH:mm",
  );

/** Spelt as in Java. */
const patterns = {
  timestamp: pattern.optional().describe('Such as yyyy-MM-dd HH:mm:ss[.S], where [.S] is any fraction.'),
  date: pattern.optional().describe('Of a date alone, such as dd/MM/yyyy.'),
  time: pattern.optional().describe('Of a time of day, such as HH:mm.'),
};

/** The options of a plugin that reads times from text, and may write them too. */
export const timeOptions = {
  timezone: option.timezone.optional().describe('The zone of times that name none. Default: UTC.'),
  formats: z
    .strictObject({
      ...patterns,
      more: z.array(pattern).optional().describe('Further patterns that text may have.'),
    })
    .optional()
    .describe('How times are written as text. Default: ISO 8601, which is always read too.'),
};

/** Those of a plugin that only writes them. */
export const timeTextOptions = {
  timezone: option.timezone.optional().describe('The zone in which times are written. Default: UTC.'),
  formats: z.strictObject(patterns).optional().describe('How times are written. Default: ISO 8601.'),
};

export type TimeOptions = z.output<z.ZodObject<typeof timeOptions>>;

/** No time is longer, and looking for one in long text is slow. */
const MAX_LENGTH = 200;
const LOCALE = { locale: 'en-US' };
const TOKEN = /'[^']*'|\[\.S\]|([a-zA-Z])\1*/g;
/** Where Java's letters differ from the library's. */
const LETTERS: Record<string, string> = {
  Z: 'ZZZ',
  ZZ: 'ZZZ',
  X: 'Z',
  XX: 'ZZZ',
  XXX: 'ZZ',
  E: 'EEE',
  EE: 'EEE',
  u: 'y',
  uu: 'yy',
  uuuu: 'yyyy',
};
/** Holds the place of what the library cannot read or write: more than three digits of a fraction, or Z for UTC. */
const MARK = '\uE000';

const trimmed = (digits: string): string => digits.replace(/0+$/, '');
const isFraction = (token: string): boolean => token === '[.S]' || token.startsWith('S');

export function instantAt(milliseconds: number): Instant {
  const seconds = Math.floor(milliseconds / 1000);
  return { seconds, fraction: trimmed(String(milliseconds - seconds * 1000).padStart(3, '0')) };
}

/** Drops what is finer. */
export function millisecondsOf({ seconds, fraction }: Instant): number {
  return seconds * 1000 + Number(fraction.padEnd(3, '0').slice(0, 3));
}

/** A timestamp as it travels in a batch, for a field of that scale. */
export function timestampValue(instant: Instant, scale: number): Date | string {
  if (scale <= 3) return new Date(millisecondsOf(instant));
  return `${isoSeconds(instant.seconds)}.${instant.fraction.padEnd(scale, '0')}Z`;
}

type Parser = (text: string) => Moment | undefined;

function compile(format: string): Parser {
  const tokens = format.match(TOKEN) ?? [];
  const fraction = tokens.find(isFraction);
  // A time of day alone would otherwise fall on today.
  const [day, dayFormat] = tokens.some((token) => /^[yuMd]/.test(token))
    ? ['', '']
    : ['1970-01-01 ', 'yyyy-MM-dd '];
  const hasZulu = tokens.some((token) => token.startsWith('X'));
  const isWall = !tokens.some((token) => /^[XZ]/.test(token));
  const [marked, bare] = [MARK, ''].map((mark) => {
    const own = format
      .replace(/\.(?=S)(?!S\])/, '')
      .replace(TOKEN, (token) => (isFraction(token) ? mark : (LETTERS[token] ?? token)));
    return DateTime.buildFormatParser(dayFormat + own, LOCALE);
  });
  // After a point a fraction has any length, or is left out. Elsewhere it has one digit for each letter.
  const hasPoint = format.includes('.S');
  const digits = fraction && new RegExp(hasPoint ? '\\.(\\d+)' : `(\\d{${fraction.length}})(?!\\d)`, 'g');

  return (given) => {
    const text = hasZulu
      ? given.replace(/(?<![a-z])Z(?![a-z])/i, format.includes('XXX') ? '+00:00' : '+0000')
      : given;
    const read = (rest: string, parser = bare!, found = ''): Moment | undefined => {
      const time = DateTime.fromFormatParser(day + rest, parser, { zone: 'UTC', ...LOCALE });
      return time.isValid ? { seconds: time.toSeconds(), fraction: trimmed(found), isWall } : undefined;
    };
    for (const { 0: whole, 1: found, index } of digits ? [...text.matchAll(digits)].reverse() : []) {
      const moment = read(text.slice(0, index) + MARK + text.slice(index + whole.length), marked, found);
      if (moment) return moment;
    }
    return !fraction || hasPoint ? read(text) : undefined;
  };
}

/** By format, and by zone. A job has few. */
const parsers = new Map<string, Parser>();
const clocks = new Map<string, WallClock>();

/** Reads ISO 8601, or text in any of the formats. The whole text must match. */
export function momentIn(text: string, formats: TimeOptions['formats'] = {}): Moment | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  for (const format of [formats.timestamp, formats.date, formats.time, ...(formats.more ?? [])]) {
    const moment = format && remembered(parsers, format, () => compile(format))(text);
    if (moment) return moment;
  }
  return parseMoment(text);
}

/** A time that the zone repeats is the first, and one that it skips is none. */
export function instantOf(
  value: Date | string,
  { timezone = 'UTC', formats }: TimeOptions = {},
): Instant | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : instantAt(value.getTime());
  const moment = momentIn(value, formats);
  return moment && remembered(clocks, timezone, () => new WallClock(timezone)).instantOf(moment);
}

/** Without a format it is ISO 8601 with an offset, and at least three digits after the point. */
export function timeText({ seconds, fraction }: Instant, format?: string, timezone = 'UTC'): string {
  const iso = (text: string): string => text.replace('.000', `.${fraction.padEnd(3, '0')}`);
  const inUtc = (): string => iso(new Date(seconds * 1000).toISOString());
  if (format === undefined && timezone === 'UTC') return inUtc();
  const time = DateTime.fromSeconds(seconds, { zone: timezone, ...LOCALE });
  // ISO 8601 cannot spell the seconds that some old offsets have.
  if (format === undefined) return Number.isInteger(time.offset) ? iso(time.toISO()!) : inUtc();
  return time
    .toFormat(
      format.replace(TOKEN, (token) => {
        if (token === '[.S]') return fraction && `.${fraction}`;
        if (token.startsWith('S')) return fraction.padEnd(token.length, '0').slice(0, token.length);
        if (token.startsWith('X') && time.offset === 0) return MARK;
        return token === 'X' ? time.toFormat('ZZZ').replace(/00$/, '') : (LETTERS[token] ?? token);
      }),
    )
    .replace(MARK, 'Z');
}
