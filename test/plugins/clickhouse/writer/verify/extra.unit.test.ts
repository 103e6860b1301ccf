import { expect, test } from 'vitest';
import type { FieldColumn } from '../../../../../plugins/clickhouse/writer/layout.js';
import { isSameExtra } from '../../../../../plugins/clickhouse/writer/verify/extra.js';

const columns = [
  { paths: [['address', 'city']], spills: true },
  { paths: [['lines.sku']], nesting: { parent: ['lines'], inner: ['sku'] }, spills: false },
] as FieldColumn[];

test.each([
  ['{"address":{"city":null}}', '{}', true],
  ['{"address":{"city":[],"zip":1}}', '{"address":{"zip":1}}', true],
  ['{"address":{"city":0}}', '{}', false],
  ['{"other":null}', '{}', false],
  ['{"lines":[{"sku":"a"},{"sku":"b"}]}', '{}', true],
  ['{"lines":[{"sku":"a","qty":1}]}', '{"lines":[{"qty":1}]}', true],
  ['{"lines":[{"sku":"a","qty":1}]}', '{}', false],
  ['{"n":9007199254740993}', '{"n":9007199254740992}', false],
])('%s and %s mean the same: %s', (stored, expected, isSame) => {
  expect(isSameExtra(stored, expected, columns)).toBe(isSame);
});
