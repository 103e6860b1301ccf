import { expect, test } from 'vitest';
import { parseExact } from '../../../../plugins/common/convert/exact-number.js';
import {
  countConversions,
  type LossAction,
  type LossPolicy,
} from '../../../../plugins/common/convert/loss.js';
import {
  decimalRange,
  integerRange,
  integerRounding,
  ROUND,
  roundToScale,
  toFixedPoint,
  toFloat,
} from '../../../../plugins/common/convert/numbers.js';

/** The result of a conversion, followed by what it counted. */
function under(onLoss: LossAction[], convert: (policy: LossPolicy) => unknown) {
  const counted: string[] = [];
  return [convert({ onLoss, count: (what) => counted.push(what) }), ...counted];
}

const toDecimal = (text: string) => (policy: LossPolicy) =>
  toFixedPoint(parseExact(text)!, { scale: 1, ...decimalRange(3), ...ROUND }, policy);

test('a fixed-point number is rounded or clamped only if the policy allows it', () => {
  expect(under([], toDecimal('99.90'))).toEqual([999n]);
  expect(under(['round'], toDecimal('-1.25'))).toEqual([-13n, 'rounded']);
  expect(() => under(['clamp'], toDecimal('1.25'))).toThrow('rounded');
  expect(() => under(['round'], toDecimal('99.95'))).toThrow('out of range');
});

test('a number that is clamped does not also count as rounded', () => {
  expect(under(['clamp'], toDecimal('-100.01'))).toEqual([-999n, 'clamped']);
});

test('an integer is truncated if the policy allows both that and rounding', () => {
  const convert = (policy: LossPolicy) =>
    roundToScale(parseExact('-1.9')!, 0, policy, integerRounding(policy));
  expect(under(['round', 'truncate'], convert)).toEqual([-1n, 'truncated']);
  expect(under(['round'], convert)).toEqual([-2n, 'rounded']);
});

test('the range of an integer includes both limits', () => {
  expect([integerRange(8), integerRange(8, false)]).toEqual([
    { min: -128n, max: 127n },
    { min: 0n, max: 255n },
  ]);
});

test.each([
  ['0.1', 32, [Math.fround(0.1)]],
  ['16777217', 32, [16777216, 'rounded']],
  ['-1e39', 32, [-3.4028234663852886e38, 'clamped']],
  ['9007199254740993', 64, [2 ** 53, 'rounded']],
  ['1e-400', 64, [0, 'rounded']],
] as const)('%s as a float of %i bits', (numeral, bits, expected) => {
  const convert = (policy: LossPolicy) => toFloat(numeral, { bits, printings: ['shortest'] }, policy);
  expect(under(['round', 'clamp'], convert)).toEqual(expected);
});

test('conversions add up by name', () => {
  const totals = {};
  countConversions(totals, ['a: rounded', 'b: clamped', 'a: rounded']);
  countConversions(totals, ['b: clamped'], 5);
  expect(totals).toEqual({ 'a: rounded': 2, 'b: clamped': 6 });
});
