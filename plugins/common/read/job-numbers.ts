// The numbers that a job gives as Extended JSON or in the shell's syntax. The libraries that read those would wrap
// a number that is out of range, cut off a fraction, and round a long one, all without an error.
import { type Decimal128, type Document, Double, type Int32, type Long } from 'bson';
import { fitsDouble } from '../../../src/plugin/index.js';
import { parseExact } from '../convert/exact-number.js';
import { integerValue, parseDecimal128, parseDouble, parseUnits } from '../convert/from-text/numbers.js';
import { ConversionError } from '../convert/loss.js';
import { isPlain } from '../bson/plain-names.js';

type BsonNumber = Int32 | Long | Double | Decimal128;

const PARSERS = {
  $numberInt: (text) => integerValue(parseUnits(text), 'int32'),
  $numberLong: (text) => integerValue(parseUnits(text), 'int64'),
  // The job asks for a double here, so the nearest one is right.
  $numberDouble: (text) =>
    parseExact(text) && Number.isFinite(Number(text)) ? new Double(Number(text)) : parseDouble(text),
  $numberDecimal: parseDecimal128,
} satisfies Record<string, (text: string) => BsonNumber>;

type Wrapper = keyof typeof PARSERS;

function parse(wrapper: Wrapper, text: string): BsonNumber {
  try {
    return PARSERS[wrapper](text);
  } catch (error) {
    if (!(error instanceof ConversionError)) throw error;
    throw new Error(`${text} ${error.message}`, { cause: error });
  }
}

/** The number of a value such as `{ $numberLong: '5' }`, or undefined for any other value. */
export function wrappedNumber(value: Document): BsonNumber | undefined {
  const [wrapper = '', inner] = Object.entries<unknown>(value)[0] ?? [];
  if (!Object.hasOwn(PARSERS, wrapper)) return undefined;
  // A long number without quotes has been wrapped once more by the parser of the job file.
  return parse(wrapper as Wrapper, String(isPlain(inner) ? wrappedNumber(inner) : inner));
}

/** Matches numbers. It also matches strings and regular expressions, so that the digits inside them are skipped. */
const SHELL_TOKEN = new RegExp(
  [
    /\b(?<type>NumberLong|Long|NumberInt|Int32)\s*\(\s*(?:(?<quote>["'])(?<quoted>.*?)\k<quote>\s*\)|(?=(?<bare>[-+\d.e]+)\s*\)))/,
    /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<=[:,[(]\s*)\/(?:[^/\\\n]|\\.)+\//,
    /(?<![\w.$])(?<numeral>0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

/** Throws for a number that would not reach the query as it is written. */
export function checkShellNumbers(text: string): void {
  for (const { groups } of text.matchAll(SHELL_TOKEN)) {
    const { type, quoted, bare, numeral } = groups!;
    if (type) parse(type.endsWith('Long') ? '$numberLong' : '$numberInt', quoted ?? bare!);
    if (!numeral) continue;
    const isInteger = /^(\d+|0x.*)$/i.test(numeral);
    if (isInteger ? Number.isSafeInteger(Number(numeral)) : fitsDouble(numeral)) continue;
    const example = isInteger ? "Long('9007199254740993')" : `Decimal128('${numeral}')`;
    throw new Error(`a bare number this long loses digits; write it in quotes, as in ${example}`);
  }
}
