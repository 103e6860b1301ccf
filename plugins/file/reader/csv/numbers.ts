// Reads numbers as spreadsheets write them.
import type { FieldType } from '../../../../src/plugin/index.js';
import { ConversionError } from '../../../common/convert/loss.js';
import type { Options } from '../options.js';

const INTEGERS: FieldType[] = ['int32', 'int64', 'uint64'];
const GROUP_MARKS = { ',': ',', '.': '\\.', ' ': '[ \\u00a0\\u202f]', "'": "['’]" };

/** Replaces full-width digits, the typographic minus, and the accountant's (1) and 1-. None of these is ambiguous. */
function toAscii(text: string): string {
  return text
    .replace(/[！-～]/g, (each) => each.normalize('NFKC'))
    .replace(/^−/, '-')
    .replace(/^\((\d.*)\)$|^(\d.*)-$/, '-$1$2');
}

/**
 * Gives a function that turns a number's text into its plain form, and throws if the text is ambiguous. Gives undefined
 * if the type is not a number.
 */
export function numberNormalizer(
  type: FieldType,
  { decimalMark, thousandsMark }: Options,
  delimiter: string,
): ((text: string) => string) | undefined {
  const isInteger = INTEGERS.includes(type);
  if (!isInteger && type !== 'double' && type !== 'decimal') return undefined;
  const mark = thousandsMark && GROUP_MARKS[thousandsMark];
  const grouping = mark && new RegExp(`^[+-]?[1-9]\\d{0,2}(${mark}\\d{2,3})*${mark}\\d{3}(?!\\d)`);
  // A point may group thousands in a file with semicolons, which comes from such a locale, and in an integer.
  const isPointAmbiguous = decimalMark === undefined && (delimiter === ';' || isInteger);

  return (given) => {
    const plain = toAscii(given);
    const text = grouping ? plain.replace(grouping, (whole) => whole.replace(/[^\d+-]/g, '')) : plain;
    if (isInteger && /\.\d+E\+\d+$/.test(text))
      throw new ConversionError("is a spreadsheet's rounding of a long number; save that column as text");
    if (isPointAmbiguous && /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(text))
      throw new ConversionError('can be read in two ways; set `decimalMark`');
    const stray = decimalMark === ',' ? /\d[.'’\s]\d|,.*,/ : /\d[,'’\s]\d|\..*\./;
    if (stray.test(text))
      throw new ConversionError('is not a plain number; check `decimalMark` and `thousandsMark`');
    return decimalMark === ',' ? text.replace(',', '.') : text;
  };
}
