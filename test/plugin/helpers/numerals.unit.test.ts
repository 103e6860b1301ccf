import { expect, test } from 'vitest';
import { fitsDouble, narrowestNumberType } from '../../../src/plugin/helpers/numerals.js';

const PRINTINGS = ['shortest', 'wholeInFull', 'sameLength'] as const;

test.each([
  ['19.990', PRINTINGS],
  ['0.10000000000000001', ['sameLength']],
  ['9223372036854775808', ['wholeInFull', 'sameLength']],
  ['9223372036854776000', ['shortest', 'sameLength']],
  ['9007199254740993', []],
  ['1e-400', []],
  ['1e400', []],
])('%s fits a double that is printed as %j', (numeral, expected) => {
  expect(PRINTINGS.filter((printing) => fitsDouble(numeral, [printing]))).toEqual(expected);
});

test.each([
  ['-2147483648', 'int32'],
  ['2147483648', 'int64'],
  ['9223372036854775808', 'decimal'],
  ['1.0', 'double'],
  ['0.12345678901234567890', 'decimal'],
])('the narrowest type of %s is %s', (numeral, type) => {
  expect(narrowestNumberType(numeral)).toBe(type);
});
