import fc from 'fast-check';
import { DateTime } from 'luxon';
import { expect, test } from 'vitest';
import { textScale } from '../../../src/state/cursor/time-scale.js';

const FORMAT = 'yyyy-MM-dd HH:mm:ss';
const HOUR = 3_600_000;

test.each([
  ['America/New_York', '2023-11-05T06:00Z'],
  ['America/New_York', '2023-03-12T07:00Z'],
  ['Australia/Lord_Howe', '2024-04-06T15:00Z'],
  ['Antarctica/Troll', '2023-10-29T01:00Z'],
])('around the clock change in %s at %s, no later stamp is below the floor', (zone, change) => {
  const scale = textScale(FORMAT, zone);
  const stamp = (time: number) => DateTime.fromMillis(time, { zone }).toFormat(FORMAT);
  const time = fc
    .integer({ min: -300, max: 300 })
    .map((minutes) => Date.parse(change) + (minutes * HOUR) / 60);
  fc.assert(
    fc.property(time, time, (a, b) => {
      const [earlier, later] = [Math.min(a, b), Math.max(a, b)];
      expect(scale.timeOf(stamp(earlier))).toBeLessThanOrEqual(earlier);
      expect(scale.floor(earlier) <= stamp(later)).toBe(true);
      expect(scale.ceiling(later)).toBe(stamp(later));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  ['%Y-%m-%d %H:%M:%S.%f', '2024-01-02 03:04:05.678000'],
  ["YYYY-MM-DD'T'HH:mm:ss.SSSZ", '2024-01-02T03:04:05.678Z'],
  ['yyyyMMddHHmmss', '20240102030405'],
  ["yyyy年MM月dd'日 at 'HH:mm:ss", '2024年01月02日 at 03:04:05'],
])('the format %s is written and read', (format, text) => {
  const scale = textScale(format, 'UTC');
  expect(scale.floor(Date.parse('2024-01-02T03:04:05.678Z'))).toBe(text);
  expect(scale.timeOf(text)).toBe(Date.parse('2024-01-02T03:04:05Z'));
});
