// Times to and from text, in the zone and the formats that a job gives.
import { DateTime } from 'luxon';
import { z } from 'zod';
import {
  compileTimePattern,
  type FieldType,
  formatTimePattern,
  type Instant,
  instantFromMilliseconds,
  instantToMilliseconds,
  isTimePattern,
  option,
  type ParsedTime,
  type TimeParser,
} from '../../../src/plugin/index.js';
import { formatIsoSeconds, memoize, parseIsoTime } from './iso-time.js';
import { WallClock } from './wall-clock.js';

const pattern = z
  .string()
  .min(1)
  .refine(
    isTimePattern,
    "must use only the letters y u M d E H h a m s S X Z, and put other text in quotes, as in yyyy-MM-dd'T'HH:mm",
  );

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

/** The options of a plugin that only writes times as text. */
export const timeTextOptions = {
  timezone: option.timezone.optional().describe('The zone in which times are written. Default: UTC.'),
  formats: z.strictObject(patterns).optional().describe('How times are written. Default: ISO 8601.'),
};

export type TimeOptions = z.output<z.ZodObject<typeof timeOptions>>;

/** No time is longer than this, and matching patterns against long text is slow. */
const MAX_LENGTH = 200;
const LOCALE = { locale: 'en-US' };

function compileLuxon(format: string): TimeParser<number> {
  const parser = DateTime.buildFormatParser(format, LOCALE);
  return (text) => {
    const time = DateTime.fromFormatParser(text, parser, { zone: 'UTC', ...LOCALE });
    return time.isValid ? time.toSeconds() : undefined;
  };
}

const parserFor = memoize((format: string) => compileTimePattern(format, compileLuxon));
const clockFor = memoize((timezone: string) => new WallClock(timezone));

/** Reads text in any of the formats, or else in ISO 8601. The whole text must match. */
export function parseTime(text: string, formats: TimeOptions['formats'] = {}): ParsedTime | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  for (const format of [formats.timestamp, formats.date, formats.time, ...(formats.more ?? [])]) {
    const time = format && parserFor(format)(text);
    if (time) return time;
  }
  return parseIsoTime(text);
}

/** Undefined for text that is not a time, or that the zone skips. A time that occurs twice is taken as the first. */
export function toInstant(
  value: Date | string,
  { timezone = 'UTC', formats }: TimeOptions = {},
): Instant | undefined {
  if (value instanceof Date)
    return Number.isNaN(value.getTime()) ? undefined : instantFromMilliseconds(value.getTime());
  const time = parseTime(value, formats);
  return time && clockFor(timezone).resolve(time);
}

export const isTimeType = (type: FieldType | undefined): type is 'timestamp' | 'date' | 'time' =>
  type === 'timestamp' || type === 'date' || type === 'time';

/** Parses the text of a time field in a batch, which is always ISO 8601. A time of day falls on 1970-01-01. */
export function parseTimeField(text: string, type: FieldType, timezone?: string): Instant | undefined {
  return toInstant(type === 'time' ? `1970-01-01T${text}` : text, { timezone });
}

/** The default format is ISO 8601 with an offset, and at least three digits after the point. */
export function formatTime({ seconds, fraction }: Instant, format?: string, timezone = 'UTC'): string {
  const withFraction = (text: string): string => text.replace('.000', `.${fraction.padEnd(3, '0')}`);
  const inUtc = (): string => withFraction(new Date(seconds * 1000).toISOString());
  if (format === undefined && timezone === 'UTC') return inUtc();
  const time = DateTime.fromSeconds(seconds, { zone: timezone, ...LOCALE });
  if (format !== undefined) return formatTimePattern(format, time, fraction);
  // Some old offsets have seconds, which ISO 8601 cannot write.
  return Number.isInteger(time.offset) ? withFraction(time.toISO()!) : inUtc();
}

/** The value of a timestamp field in a batch: a `Date` up to milliseconds, and text for a finer scale. */
export function timestampValue(instant: Instant, scale: number): Date | string {
  if (scale <= 3) return new Date(instantToMilliseconds(instant));
  return `${formatIsoSeconds(instant.seconds)}.${instant.fraction.padEnd(scale, '0')}Z`;
}
