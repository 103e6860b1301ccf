// Which number type holds a numeral, that is, a number written as text.

/** `toExponential` gives no more digits than this. */
const MAX_DIGITS = 100;

/** The ways to print a double. `length` is the number of significant digits in the numeral that it came from. */
const PRINTERS = {
  /** The fewest digits that identify the double, as JavaScript prints it. */
  shortest: (value: number) => value.toExponential(),
  /** The same, but a whole number has all its digits: 2^63 is 9223372036854775808, not 9223372036854776000. */
  wholeInFull: (value: number) => (Number.isInteger(value) ? String(BigInt(value)) : value.toExponential()),
  /** As many digits as the numeral has. Some programs print the double 0.1 as 0.10000000000000001. */
  sameLength: (value: number, length: number) =>
    value.toExponential(Math.min(Math.max(length, 1), MAX_DIGITS) - 1),
};

export type DoublePrinting = keyof typeof PRINTERS;

function significantDigits(numeral: string): string {
  return /[1-9](\d*[1-9])?/.exec(numeral.replace(/e.*|\D/gi, ''))?.[0] ?? '';
}

/** Whether the nearest double, printed in one of the given ways, has the same digits as the numeral. */
export function fitsDouble(
  numeral: string,
  printings: readonly DoublePrinting[] = ['shortest', 'sameLength'],
): boolean {
  const value = Number(numeral);
  if (!Number.isFinite(value)) return false;
  if (numeral === String(value) && printings.includes('shortest')) return true;
  const digits = significantDigits(numeral);
  return printings.some((printing) => significantDigits(PRINTERS[printing](value, digits.length)) === digits);
}

export function fitsInteger(value: bigint, bits: 32 | 64): boolean {
  return BigInt.asIntN(bits, value) === value;
}

/** The narrowest BSON type that holds the numeral. Only a numeral with a point or an exponent can be a double. */
export function narrowestNumberType(
  numeral: string,
  isDouble: (numeral: string) => boolean = fitsDouble,
): 'int32' | 'int64' | 'double' | 'decimal' {
  if (!/^-?\d+$/.test(numeral)) return isDouble(numeral) ? 'double' : 'decimal';
  const value = BigInt(numeral);
  if (fitsInteger(value, 32)) return 'int32';
  return fitsInteger(value, 64) ? 'int64' : 'decimal';
}
