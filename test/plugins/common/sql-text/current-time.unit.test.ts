import { expect, test } from 'vitest';
import { lexer } from '../../../../plugins/clickhouse/sql/lexer.js';
import { usesCurrentTime } from '../../../../plugins/common/sql-text/current-time.js';

test.each([
  'at > NOW() - INTERVAL 1 DAY',
  'at>now64 (3)',
  'day = current_date',
  'day IN (today(), 1)',
  'at > UNIX_TIMESTAMP() - 60',
  "age(at) < interval '1 day'",
  "at >= 'yesterday'",
  "day = 'today'::date",
])('%j depends on the time', (sql) => {
  expect(usesCurrentTime(lexer, sql)).toBe(true);
});

test.each([
  'now = 1 AND today > 2',
  "note = 'now()' /* now() */",
  '`current_date` > 0 AND current_dates > 0',
  'unix_timestamp(at) > 60',
  'age(ended, began) > 1',
  "due = 'today'",
])('%j does not', (sql) => {
  expect(usesCurrentTime(lexer, sql)).toBe(false);
});
