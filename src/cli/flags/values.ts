// Parsers for the values of flags.
import { InvalidArgumentError } from 'commander';
import { MILLISECONDS_PER_DAY } from '../../plugin/helpers/time.js';
import { option } from '../../plugin/options.js';

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function positiveNumber(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text))
    throw new InvalidArgumentError('It must be a whole number from 1 to 9999.');
  return Number(text);
}

const TEN_YEARS = 3650 * MILLISECONDS_PER_DAY;

/** Returns milliseconds. */
export function timeSpan(text: string): number {
  const milliseconds = option.duration.safeParse(text).data;
  if (milliseconds && milliseconds <= TEN_YEARS) return milliseconds;
  throw new InvalidArgumentError(
    'It must be a duration with a unit, such as 30s, 15m or 2h, of at most 10 years.',
  );
}

export function repeated(value: string, all: string[] = []): string[] {
  return [...all, value];
}
