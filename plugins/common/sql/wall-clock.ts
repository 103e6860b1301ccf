// Times as SQL servers write them, and what a zone's clocks show.
import { IANAZone } from 'luxon';
import { isoSeconds, midnightOf } from '../iso-time.js';
import type { Instant } from '../times.js';
import type { Dialect } from './dialect.js';

export const DAY = 86_400;
const MOST_DAYS_KEPT = 50_000;

/** With `isWall`, its seconds count up to what a clock showed, in no zone. */
export type Moment = Instant & { isWall: boolean };

const ISO =
  /^(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(?:\.(\d+))? ?(?:(Z)|([+-])(\d\d):?(\d\d)?:?(\d\d)?)?)?$/;

const secondsOf = (hours = '0', minutes = '0', seconds = '0'): number =>
  Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);

/** Undefined for any other text, and for a day that the calendar lacks. */
export function parseMoment(text: string): Moment | undefined {
  const parts = ISO.exec(text);
  if (!parts) return undefined;
  const [, date, hours, minutes, seconds, digits, utc, sign] = parts;
  const wall = midnightOf(date!) + secondsOf(hours, minutes, seconds);
  if (Number.isNaN(wall)) return undefined;
  const offset = sign ? secondsOf(parts[8], parts[9], parts[10]) * (sign === '-' ? -1 : 1) : 0;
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
    const day = Math.floor(instant / DAY);
    const offset = this.offsetOn(day);
    return offset === this.offsetOn(day + 1) ? offset : this.exactOffset(instant);
  }

  wallAt(instant: number): number {
    return instant + this.offsetAt(instant);
  }

  /** The first instant at which the clocks showed `wall`. Undefined if they skipped it. */
  instantAt(wall: number): number | undefined {
    if (!this.zone) return wall;
    return [wall - this.offsetAt(wall - DAY), wall - this.offsetAt(wall + DAY)].find(
      (instant) => this.wallAt(instant) === wall,
    );
  }

  private offsetOn(day: number): number {
    if (this.offsets.size > MOST_DAYS_KEPT) this.offsets.clear();
    if (!this.offsets.has(day)) this.offsets.set(day, this.exactOffset(day * DAY));
    return this.offsets.get(day)!;
  }

  private exactOffset(instant: number): number {
    return Math.round(this.zone!.offset(instant * 1000) * 60);
  }
}

/** The offset at which a server takes instants. */
export function sessionOffset(dialect: Dialect, clock: WallClock): number {
  return dialect.atOffset ? clock.standardOffset : 0;
}
