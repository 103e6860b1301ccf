import { expect, test } from 'vitest';
import { formatSqlTime, parseIsoTime, YEAR_0, YEAR_10000 } from '../../../../plugins/common/time/iso-time.js';

test('times are written and read as Date does, in the years 0 to 9999', () => {
  for (let seconds = YEAR_0 / 1000; seconds < YEAR_10000 / 1000; seconds += 299_999_977) {
    const text = formatSqlTime({ seconds, fraction: '5' });
    expect(text).toBe(new Date(seconds * 1000 + 500).toISOString().replace('T', ' ').slice(0, -3));
    expect(parseIsoTime(`${text}00-01:02:03`)).toEqual({
      seconds: seconds + 3723,
      fraction: '5',
      isWall: false,
    });
  }
  for (const text of ['2023-02-29', '2024-13-01', '0000-00-00', '2024-01-01 24:00', '2024-01-01 00:00:60'])
    expect(parseIsoTime(text), text).toBeUndefined();
});

test.each([
  '2024-01-01T08:00:00.25+08:00',
  '2024-01-01 08:00:00,250 +0800',
  '2024-01-01T08:00:00.25+08',
  '2024-01-01t00:00:00.25z',
])('%s is a spelling of one instant', (text) => {
  expect(parseIsoTime(text)).toEqual({ seconds: 1_704_067_200, fraction: '25', isWall: false });
});

test.each([
  '2024-01-01T08:00:00+99:00',
  '2024-01-01T08:00:00+08:60',
  '2024-01-01T08:00:00+08:',
  '2024-01-01T08:00:00+0800:30',
  '2024-01-01T08:30.5',
])('%s is not taken for some other time', (text) => {
  expect(parseIsoTime(text)).toBeUndefined();
});
