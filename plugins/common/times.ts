// Times to and from text, with every digit of their seconds.
import { DateTime } from 'luxon';
import { z } from 'zod';
import { option } from '../../src/plugin/index.js';

/** `fraction` is the digits after the second's point, without zeros at their end. */
export interface Instant {
  seconds: number;
  fraction: string;
}

const pattern = z.string().min(1);

/** The options of every plugin that turns times into text or back. Patterns are spelt as in Java. */
export const timeOptions = {
  timezone: option.timezone.optional().describe('The zone of times that name none. Default: UTC.'),
  formats: z
    .strictObject({
      timestamp: pattern.optional().describe('Such as yyyy-MM-dd HH:mm:ss[.S], where [.S] is any fraction.'),
      date: pattern.optional(),
      time: pattern.optional(),
      more: z.array(pattern).optional().describe('Further patterns that text may have.'),
    })
    .optional()
    .describe('How times are written as text. Default: ISO 8601, which is always read too.'),
};

export type TimeOptions = z.output<z.ZodObject<typeof timeOptions>>;

const LOCALE = { locale: 'en-US' };
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d+))? ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
const FRACTION = /'[^']*'|\[\.S\]|S+/g;
/** Where Java's letters for an offset differ from the library's. */
const OFFSETS: Record<string, string> = { Z: 'ZZZ', X: 'Z', XX: 'ZZZ', XXX: 'ZZ' };

const trimmed = (digits: string): string => digits.replace(/0+$/, '');
const withOffsets = (format: string): string =>
  format.replace(/'[^']*'|Z+|X+/g, (each) => OFFSETS[each] ?? each);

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
  return `${new Date(instant.seconds * 1000).toISOString().slice(0, -4)}${instant.fraction.padEnd(scale, '0')}Z`;
}

function parseIso(text: string, zone: string): Instant | undefined {
  const [, day, clock = '00:00', digits = '', offset = ''] = ISO.exec(text) ?? [];
  if (day === undefined) return undefined;
  const time = DateTime.fromISO(`${day}T${clock}${offset}`, { zone });
  return time.isValid ? { seconds: time.toSeconds(), fraction: trimmed(digits) } : undefined;
}

function parseBy(format: string, text: string, zone: string): Instant | undefined {
  // The library keeps three digits, so the fraction is taken out first.
  const hasFraction = /\[\.S\]|\.S+/.test(format);
  const [whole = '', digits = ''] = (hasFraction && /(?<=\d)\.(\d+)(?=[^.]*$)/.exec(text)) || [];
  const at = text.lastIndexOf(whole);
  const rest = text.slice(0, at) + text.slice(at + whole.length);
  const plain = withOffsets(format.replace(/\[\.S\]|\.S+/, ''));
  // A time of day alone would otherwise fall on today.
  const [day, dayFormat] = /[yMd]/.test(plain.replace(/'[^']*'/g, ''))
    ? ['', '']
    : ['1970-01-01 ', 'yyyy-MM-dd '];
  const time = DateTime.fromFormat(day + rest, dayFormat + plain, { zone, ...LOCALE });
  if (!time.isValid) return undefined;
  const instant = instantAt(time.toMillis());
  return digits ? { ...instant, fraction: trimmed(digits) } : instant;
}

/** Reads a Date, ISO 8601, or text in any of the formats. The whole text must match. */
export function instantOf(
  value: Date | string,
  { timezone = 'UTC', formats = {} }: TimeOptions = {},
): Instant | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : instantAt(value.getTime());
  for (const format of [formats.timestamp, formats.date, formats.time, ...(formats.more ?? [])]) {
    const instant = format && parseBy(format, value, timezone);
    if (instant) return instant;
  }
  return parseIso(value, timezone);
}

/** Without a format it is ISO 8601 with an offset, and at least three digits after the point. */
export function timeText({ seconds, fraction }: Instant, format?: string, timezone = 'UTC'): string {
  const time = DateTime.fromSeconds(seconds, { zone: timezone, ...LOCALE });
  if (format === undefined) return time.toISO()!.replace('.000', `.${fraction.padEnd(3, '0')}`);
  const filled = format.replace(FRACTION, (piece) => {
    if (piece === '[.S]') return fraction && `.${fraction}`;
    return piece.startsWith('S') ? fraction.padEnd(piece.length, '0').slice(0, piece.length) : piece;
  });
  return time.toFormat(withOffsets(filled));
}
