import { expect, test } from 'vitest';
import { nullableType } from '../../../../../plugins/clickhouse/writer/history/columns.js';
import { typesOnTheWay } from '../../../../../plugins/clickhouse/writer/history/retype.js';

const DECIMAL = 'Nullable(Decimal(76, 20))';

test.each([
  ['Nullable(Int64)', 'Nullable(Float64)', undefined],
  ['Nullable(Int64)', DECIMAL, undefined],
  ['Nullable(Float64)', DECIMAL, 'Nullable(String)'],
  ['Array(Float64)', `Array(${DECIMAL})`, 'Array(String)'],
  ['Map(String, Nullable(Float64))', `Map(String, ${DECIMAL})`, 'Map(String, Nullable(String))'],
  [
    'Tuple(a Nullable(Float64), `b c` Nullable(Float64))',
    `Tuple(a Nullable(Float64), \`b c\` ${DECIMAL})`,
    'Tuple(a Nullable(Float64), `b c` Nullable(String))',
  ],
  [
    'Tuple(net Nullable(Float64), planet Nullable(Float64))',
    `Tuple(net Nullable(Float64), planet ${DECIMAL})`,
    'Tuple(net Nullable(Float64), planet Nullable(String))',
  ],
  ['Tuple(a Array(Float64))', `Tuple(a Array(${DECIMAL}))`, 'Tuple(a Array(String))'],
])('%s becomes %s by way of %s', (from, to, between) => {
  expect(typesOnTheWay(from, to)).toEqual(between ? [between, to] : [to]);
});

test.each([
  ['UInt8', 'Nullable(UInt8)'],
  ['LowCardinality(String)', 'LowCardinality(Nullable(String))'],
  ['LowCardinality(Nullable(String))', 'LowCardinality(Nullable(String))'],
  ['Array(String)', 'Array(String)'],
  ['JSON', 'JSON'],
])('the type that adds NULL to %s is %s', (type, expected) => {
  expect(nullableType(type)).toBe(expected);
});
