import { z } from 'zod';
import {
  fitsInteger,
  instantToMilliseconds,
  option,
  RowError,
  type TransformPlugin,
} from '../../../src/plugin/index.js';
import { Type } from '../../common/bson/view.js';
import { isTimeType, parseTimeField } from '../../common/time/times.js';
import { get } from '../bson/paths.js';
import { isNull, NULL, type Raw, readString } from '../bson/raw.js';
import { parseOption } from '../options.js';
import { compileRegex } from '../regex.js';
import { filterStep } from '../rows.js';
import { TextField, fieldName, fieldNeeds, fieldReads, withFieldOptions } from './field.js';

type Comparable = bigint | number | string;

const COMPARISONS: Record<string, (a: Comparable, b: Comparable) => boolean> = {
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '=': (a, b) => a === b,
  '!=': (a, b) => a !== b,
};

const OPERATORS = [...Object.keys(COMPARISONS), 'like', 'not like'];
const JAVA_DOUBLE = /^[+-]?(NaN|Infinity|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[dDfF]?)$/;

const compilePattern = (value: string): RegExp => compileRegex(value, '', 'java', true);

const options = withFieldOptions({
  operator: z.enum(OPERATORS).describe('How the field is compared with `value`.'),
  value: option.text.describe(
    'What to compare with. For `like`, a Java regular expression for the whole text.',
  ),
}).superRefine(
  parseOption('has a bad `value`', ({ operator, value }) => {
    if (operator.endsWith('like')) compilePattern(value);
  }),
);

type Options = z.output<typeof options>;

/** Whole numbers and times (in milliseconds) are integers, other numbers are doubles, and the rest is text. */
function toComparable(value: Raw, target: TextField): Comparable {
  const { type, bytes } = value;
  const declared = target.field?.type;
  if (type === Type.Date) return bytes.readBigInt64LE();
  if (type === Type.String && isTimeType(declared)) {
    const instant = parseTimeField(readString(value), declared, target.options.timezone);
    if (instant) return BigInt(instantToMilliseconds(instant));
  }
  const text = target.text(value)!;
  if (type === Type.Int32 || type === Type.Int64 || (declared === 'uint64' && /^\d+$/.test(text)))
    return BigInt(text);
  return type === Type.Double || type === Type.Decimal128 || declared === 'decimal' ? Number(text) : text;
}

function matcher({ operator, value }: Options, target: TextField): (field: Raw) => boolean {
  const fail = (reason: string): never => {
    throw new RowError(target.path.text, reason);
  };
  if (value === '') return () => fail('the `value` to compare with is empty');
  if (operator.endsWith('like')) {
    const pattern = compilePattern(value);
    return (field) => (!isNull(field) && pattern.test(target.text(field)!)) === (operator === 'like');
  }
  const matchesNull = value.toLowerCase() === 'null' ? operator === '=' : operator === '!=';
  const isInteger =
    /^[+-]?\d+$/.test(value) && (target.field?.type === 'uint64' || fitsInteger(BigInt(value), 64));
  const integer = isInteger ? BigInt(value) : undefined;
  const double = JAVA_DOUBLE.test(value.trim()) ? parseFloat(value) : undefined;
  const compare = COMPARISONS[operator]!;

  return (field) => {
    if (isNull(field)) return matchesNull;
    const own = toComparable(field, target);
    if (typeof own === 'string') return compare(own, value);
    if (typeof own === 'number')
      return compare(own, double ?? fail(`it is a number, and "${value}" is none`));
    return compare(own, integer ?? fail(`it compares as a 64-bit integer, and "${value}" is none`));
  };
}

export const filterOut: TransformPlugin<Options> = {
  kind: 'transform',
  description: 'Drops the documents that match one comparison, as DataX does. For a new job, use `filter`.',
  options,
  filterOptions: ['field', 'index', 'operator', 'value'],
  needs: fieldNeeds,
  create: (given) => ({
    describe(input) {
      // Refuses an index that the schema does not have.
      fieldName(input, given);
      return input;
    },
    reads: (wanted) => fieldReads(given, wanted),
    open(input) {
      const target = new TextField(input, given);
      const matches = matcher(given, target);
      return filterStep((document) => !matches(get(document, target.path) ?? NULL));
    },
  }),
};
