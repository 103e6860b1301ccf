import { IANAZone } from 'luxon';
import { type Instant, type ParsedTime, SECONDS_PER_DAY } from '../../../src/plugin/index.js';
import { memoize } from './iso-time.js';

/** Converts between instants and the times that a zone's clocks show. All times and offsets are in seconds. */
export class WallClock {
  /** The offset without summer time. It is taken in a fixed year, so that a saved position keeps its meaning. */
  readonly standardOffset: number;
  private readonly zone: IANAZone | undefined;
  /** The offset at the start of a day. Asking the zone is slow, and days repeat. */
  private readonly offsetOn = memoize((day: number) => this.exactOffset(day * SECONDS_PER_DAY));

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

  /** The first instant of a day since 1970, even if the clocks skip its midnight. Undefined if they skip all of it. */
  startOfDay(day: number): number | undefined {
    const midnight = day * SECONDS_PER_DAY;
    const start = this.instantAt(midnight) ?? midnight - this.offsetAt(midnight - SECONDS_PER_DAY);
    return this.wallAt(start) < midnight + SECONDS_PER_DAY ? start : undefined;
  }

  /** Undefined for a time that the clocks skipped. Dates are written as midnight, so that means the start of the day. */
  resolve({ seconds, fraction, isWall }: ParsedTime): Instant | undefined {
    if (!isWall) return { seconds, fraction };
    const isMidnight = seconds % SECONDS_PER_DAY === 0 && !fraction;
    const instant = isMidnight ? this.startOfDay(seconds / SECONDS_PER_DAY) : this.instantAt(seconds);
    return instant === undefined ? undefined : { seconds: instant, fraction };
  }

  private exactOffset(instant: number): number {
    return Math.round(this.zone!.offset(instant * 1000) * 60);
  }
}
