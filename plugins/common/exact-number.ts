// Decimal numbers of any length.

/** `digits * 10^exponent`. */
export interface Exact {
  digits: bigint;
  exponent: number;
}

const NUMERAL = /^([+-]?)(?=\.?\d)(\d{0,400})(?:\.(\d{0,400}))?(?:e([+-]?\d{1,4}))?$/i;

export function parseExact(text: string): Exact | undefined {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMERAL.exec(text) ?? [];
  if (whole === undefined) return undefined;
  return {
    digits: BigInt(`${sign === '-' ? '-' : ''}${whole}${fraction}`),
    exponent: Number(exponent) - fraction.length,
  };
}

/** A double stands for the shortest decimal that gives it back: 19.99 is 19.99. Undefined if it is not finite. */
export function exactDouble(value: number): Exact | undefined {
  return Number.isInteger(value) ? { digits: BigInt(value), exponent: 0 } : parseExact(String(value));
}

/** The same number without trailing zeros, so that equal numbers have equal parts. */
export function trimmed({ digits, exponent }: Exact): Exact {
  if (digits === 0n) return { digits, exponent: 0 };
  for (; digits % 10n === 0n; digits /= 10n) exponent++;
  return { digits, exponent };
}
