import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatTime, timeOptions, timestampValue, toInstant } from '../../../../plugins/common/time/times.js';
import { instantFromMilliseconds, instantToMilliseconds } from '../../../../src/plugin/index.js';

const read = (text: string, format?: string, timezone?: string) => {
  const instant = toInstant(text, { timezone, formats: { timestamp: format } });
  return instant && formatTime(instant);
};

test.each([
  ['2026-01-02', undefined, '2026-01-01T16:00:00.000Z'],
  ['2026-01-02 03:04', undefined, '2026-01-01T19:04:00.000Z'],
  ['2026-01-02T03:04:05.123456789Z', 'yyyy-MM-dd', '2026-01-02T03:04:05.123456789Z'],
  ['1969-12-31 23:59:59.5+00', undefined, '1969-12-31T23:59:59.500Z'],
  ['02.01.2026 11:04:05', 'dd.MM.yyyy HH:mm:ss[.S]', '2026-01-02T03:04:05.000Z'],
  ['11:04:05.000001 02.01.2026', 'HH:mm:ss[.S] dd.MM.yyyy', '2026-01-02T03:04:05.000001Z'],
  ['2026/01/02 11:04:05.12', 'uuuu/MM/dd HH:mm:ss.SSS', '2026-01-02T03:04:05.120Z'],
  ['20260102110405123456', 'yyyyMMddHHmmssSSSSSS', '2026-01-02T03:04:05.123456Z'],
  ['Fri, 2 Jan 2026 3:04 PM -0100', 'E, d MMM yyyy h:mm a Z', '2026-01-02T16:04:00.000Z'],
  ['2026年01月02日 03Z', 'yyyy年MM月dd日 HHXXX', '2026-01-02T03:00:00.000Z'],
  ['09:00:00', 'HH:mm:ss', '1970-01-01T01:00:00.000Z'],
])('reads %s as %s', (text, format, expected) => {
  expect(read(text, format, 'Asia/Shanghai')).toBe(expected);
});

test.each([
  ['2026-13-01', undefined],
  ['2026-02-30T00:00:00Z', undefined],
  ['2026-01-02T25:00:00Z', undefined],
  ['2026-01-02 and more', 'yyyy-MM-dd'],
  ['2026.5/01/02 03:04:05', 'yyyy/MM/dd HH:mm:ss[.S]'],
  ['', 'yyyy'],
])('does not read %j', (text, format) => {
  expect(read(text, format)).toBeUndefined();
});

test.each([
  [undefined, 'Asia/Shanghai', '2026-01-02T11:04:05.00012+08:00'],
  ["yyyy-MM-dd'T'HH:mm:ss[.S]XXX", 'UTC', '2026-01-02T03:04:05.00012Z'],
  ["HHmmss.SSSSSS 'S X' X Z", 'Asia/Shanghai', '110405.000120 S X +08 +0800'],
  ['E ss.SSS', 'UTC', 'Fri 05.000'],
])('writes %s in %s', (format, zone, expected) => {
  expect(formatTime(toInstant('2026-01-02T03:04:05.00012Z')!, format, zone)).toBe(expected);
});

test.each([
  ['2026-03-08 02:30', 'America/New_York', undefined],
  ['2026-11-01 01:30', 'America/New_York', '2026-11-01T05:30:00.000Z'],
  ['2026-04-05 02:30', 'Australia/Sydney', '2026-04-04T15:30:00.000Z'],
  ['2018-11-04 00:00', 'America/Sao_Paulo', '2018-11-04T03:00:00.000Z'],
  ['2011-12-30 00:00', 'Pacific/Apia', undefined],
])('reads %s in %s, where the clocks change, as %s', (text, zone, expected) => {
  expect([read(text, undefined, zone), read(text, 'yyyy-MM-dd HH:mm', zone)]).toEqual([expected, expected]);
});

test('only midnight itself stands for the start of a day whose first hour is skipped', () => {
  expect(read('2018-11-04 00:00:00.5', undefined, 'America/Sao_Paulo')).toBeUndefined();
});

test('an instant survives its text in any zone, old ones and changes of the clock too', () => {
  const zones = fc.constantFrom('UTC', 'Asia/Shanghai', 'America/New_York', 'Asia/Kathmandu');
  fc.assert(
    fc.property(fc.integer({ min: -6e12, max: 6e12 }), zones, (milliseconds, timezone) => {
      const text = formatTime(instantFromMilliseconds(milliseconds), undefined, timezone);
      expect(instantToMilliseconds(toInstant(text, { timezone })!)).toBe(milliseconds);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a timestamp travels as a date up to milliseconds, and as text beyond', () => {
  expect([3, 6].map((scale) => timestampValue(instantFromMilliseconds(-1), scale))).toEqual([
    new Date(-1),
    '1969-12-31T23:59:59.999000Z',
  ]);
});

test.each(['YYYY-MM-DD', 'yyyy-MM-ddTHH', "yyyy'"])('refuses the pattern %s', (date) => {
  expect(timeOptions.formats.safeParse({ date }).error?.issues[0]?.message).toContain('must use only');
});
