// Points in time, with every digit of their seconds. A `Date` holds only milliseconds.

export const SECONDS_PER_DAY = 86_400;
export const MILLISECONDS_PER_DAY = SECONDS_PER_DAY * 1000;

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
