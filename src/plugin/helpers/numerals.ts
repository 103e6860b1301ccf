// Whether a number that is written as text survives as a double or a 64-bit integer.

/** `toExponential` gives no more digits than this. */
const MAX_DIGITS = 100;

function significantDigits(numeral: string): string {
  return /[1-9](\d*[1-9])?/.exec(numeral.replace(/e.*|\D/gi, ''))?.[0] ?? '';
}

/** Whether the nearest double prints as the same digits, either in its shortest form or at the numeral's length. */
export function fitsDouble(numeral: string): boolean {
  const value = Number(numeral);
  if (!Number.isFinite(value)) return false;
  if (numeral === String(value)) return true;
  const digits = significantDigits(numeral);
  if (digits.length > MAX_DIGITS) return false;
  const printed = [value.toExponential(), value.toExponential(Math.max(0, digits.length - 1))];
  return printed.some((each) => significantDigits(each) === digits);
}

export function fitsInteger(value: bigint, bits: 32 | 64): boolean {
  return BigInt.asIntN(bits, value) === value;
}
