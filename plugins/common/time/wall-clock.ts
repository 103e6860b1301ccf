// Times in ISO 8601, and what a zone's clocks show.
import { IANAZone } from 'luxon';
import { isoSeconds, midnightOf, remembered } from './iso-time.js';

export const SECONDS_PER_DAY = 86_400;

/** `fraction` is the digits after the second's point, without zeros at their end. */
export interface Instant {
  seconds: number;
  fraction: string;
}

/** With `isWall`, its seconds count up to what a clock showed, in no zone. */
export type Moment = Instant & { isWall: boolean };

const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)? ?(?:(Z)|([+-])([01]\d)(?:(:?)([0-5]\d)(?:\9([0-5]\d))?)?)?)?$/i;

const secondsOf = (hours = '0', minutes = '0', seconds = '0'): number =>
  Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);

/** Undefined for any other text, and for a day that the calendar lacks. */
export function parseMoment(text: string): Moment | undefined {
  const parts = ISO.exec(text);
  if (!parts) return undefined;
  const [, date, hours, minutes, seconds, digits, utc, sign] = parts;
  const wall = midnightOf(date!) + secondsOf(hours, minutes, seconds);
  if (Number.isNaN(wall)) return undefined;
  const offset = sign ? secondsOf(parts[8], parts[10], parts[11]) * (sign === '-' ? -1 : 1) : 0;
  return { seconds: wall - offset, fraction: digits?.replace(/0+$/, '') ?? '', isWall: !utc && !sign };
}

/** `yyyy-MM-dd HH:mm:ss[.S]`, for the years 0 to 9999. */
export function momentText({ seconds, fraction }: Instant): string {
  return `${isoSeconds(seconds, ' ')}${fraction && `.${fraction}`}`;
}

/** All in seconds. */
export class WallClock {
  /** Its offset without summer time, in a fixed year so that a saved position always means the same. */
  readonly standardOffset: number;
  private readonly zone: IANAZone | undefined;
  /** The offset at the start of each day. Asking the zone is slow, and days repeat. */
  private readonly offsets = new Map<number, number>();

  constructor(readonly timezone = 'UTC') {
    this.zone = timezone === 'UTC' ? undefined : IANAZone.create(timezone);
    this.standardOffset = Math.min(...[0, 6].map((month) => this.offsetAt(Date.UTC(2025, month) / 1000)));
  }

  offsetAt(instant: number): number {
    if (!this.zone) return 0;
    const day = Math.floor(instant / SECONDS_PER_DAY);
    const offset = this.offsetOn(day);
    return offset === this.offsetOn(day + 1) ? offset : this.exactOffset(instant);
  }

  wallAt(instant: number): number {
    return instant + this.offsetAt(instant);
  }

  /** The first instant at which the clocks showed `wall`. Undefined if they skipped it. */
  instantAt(wall: number): number | undefined {
    if (!this.zone) return wall;
    return [wall - this.offsetAt(wall - SECONDS_PER_DAY), wall - this.offsetAt(wall + SECONDS_PER_DAY)].find(
      (instant) => this.wallAt(instant) === wall,
    );
  }

  /** Days count from 1970. One has a start where the clocks skip its midnight, but not where they skip it whole. */
  startOfDay(day: number): number | undefined {
    const midnight = day * SECONDS_PER_DAY;
    const start = this.instantAt(midnight) ?? midnight - this.offsetAt(midnight - SECONDS_PER_DAY);
    return this.wallAt(start) < midnight + SECONDS_PER_DAY ? start : undefined;
  }

  /** Undefined for a time that the clocks skipped. Midnight, which is how dates are written, stands for the start of its day. */
  instantOf({ seconds, fraction, isWall }: Moment): Instant | undefined {
    if (!isWall) return { seconds, fraction };
    const isMidnight = seconds % SECONDS_PER_DAY === 0 && !fraction;
    const instant = isMidnight ? this.startOfDay(seconds / SECONDS_PER_DAY) : this.instantAt(seconds);
    return instant === undefined ? undefined : { seconds: instant, fraction };
  }

  private offsetOn(day: number): number {
    return remembered(this.offsets, day, () => this.exactOffset(day * SECONDS_PER_DAY));
  }

  private exactOffset(instant: number): number {
    return Math.round(this.zone!.offset(instant * 1000) * 60);
  }
}
