// Schemas for the kinds of option that jobs share. Each also takes text, since variables are always text.
// A `title` is what the option reference says that it takes.
import { z } from 'zod';
import { MILLISECONDS_PER_DAY } from './helpers/time.js';

const MILLISECONDS: [RegExp, number][] = [
  [/^(ms|millis(econds?)?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, MILLISECONDS_PER_DAY],
  [/^(w|weeks?)$/, 604_800_000],
];

/** Milliseconds in "90s", "2 min" or "1h 30m". A bare number is ambiguous, unless it is 0. */
function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (!/^(\d+(\.\d+)? ?[a-z]+ ?){1,6}$/.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit] of text.matchAll(/([\d.]+) ?([a-z]+)/g)) {
    total += Number(amount) * (MILLISECONDS.find(([pattern]) => pattern.test(unit!))?.[1] ?? NaN);
  }
  return Number.isNaN(total) ? undefined : Math.round(total);
}

function isTimezone(name: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone: name });
    return true;
  } catch {
    return false;
  }
}

const DURATION = 'must be a duration with a unit, such as 500ms, 30s, 2m or 1h';

const duration = z
  .union([z.string(), z.number()], DURATION)
  .meta({ title: 'duration' })
  .transform((value, context) => {
    const milliseconds = parseDuration(String(value).trim().toLowerCase());
    if (milliseconds === undefined) context.addIssue({ code: 'custom', message: DURATION });
    return milliseconds ?? z.NEVER;
  });

const numeral = z
  .string()
  .trim()
  .regex(/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i, 'must be a number')
  .transform(Number);
const number = z.union([z.number(), numeral], 'must be a number').meta({ title: 'number' });

const RATIO = 'must be from 0 to 1; 5% is 0.05';
const ratio = z
  .union([z.number(), numeral], RATIO)
  .meta({ title: 'number' })
  .pipe(z.number().min(0, RATIO).max(1, RATIO));

export const option = {
  /** Parses to milliseconds. */
  duration,
  /** Text that YAML may have read as a number, such as a password of digits. */
  text: z.union([z.string(), z.number().transform(String)], 'must be text').meta({ title: 'text' }),
  name: z
    .union([z.string(), z.number().transform(String)], 'must be a name')
    .meta({ title: 'text' })
    .pipe(z.string().min(1, 'must not be empty')),
  flag: z.union([z.boolean(), z.stringbool()], 'must be true or false').meta({ title: 'flag' }),
  timezone: z.string().refine(isTimezone, 'must be a time zone, such as UTC or Asia/Shanghai'),
  ratio,
  integer(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number, string | number> {
    const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
    const message = `must be a whole number ${range}`;
    return number.pipe(z.int(message).min(min, message).max(max, message));
  },
};
