// Builds the function that gives each column's value for a row: a constant, a random value or a sequence.
import { Binary } from 'bson';
import { type Field, formatNumber, SyncError } from '../../src/plugin/index.js';
import { type Constant, fieldOf } from '../common/convert/from-text/column-options.js';
import { parseUnits } from '../common/convert/from-text/numbers.js';
import {
  buildParser,
  columnTimeOptions,
  constantValue,
  parseOptionValue,
} from '../common/convert/from-text/values.js';
import type { Column, Options } from './options.js';
import { between, type Bits, bitsByRow } from './random.js';
import { type Countable, asCountable } from './countable.js';

export interface ColumnGenerator {
  field: Field;
  valueAt: (row: number) => unknown;
}

type Sequence = NonNullable<Column['sequence']>;

const LETTERS = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789');
const MAX_LENGTH = 1_000_000;

function refuse({ name }: Field, problem: string): never {
  throw SyncError.refused(`The column ${name} ${problem}.`, 'Change it in `columns`.');
}

/** Parses a value into a count. Refuses one that the type cannot hold, so that no row fails later. */
function parseCount({ name }: Field, countable: Countable, given: Constant): bigint {
  const count = parseOptionValue(name, given, countable.countOf);
  parseOptionValue(name, given, () => countable.valueAt(count));
  return count;
}

function randomValues(field: Field, ends: Constant[], countable?: Countable): (bits: Bits) => unknown {
  const { name, type } = field;
  const isText = type === 'string' || type === 'bytes';
  const values = isText ? undefined : countable;
  if (!values && !isText && type !== 'boolean') refuse(field, `cannot be random in the type ${type}`);
  const [low, high] = ends.map((end) =>
    values ? parseCount(field, values, end) : parseOptionValue(name, end, parseUnits),
  ) as [bigint, bigint];
  if (type === 'boolean') {
    if (low < 0n || high < 0n || low + high === 0n)
      refuse(field, 'needs the odds of false to true, such as [1, 1]');
    return (bits) => between(1n, low + high, bits) > low;
  }
  if (low > high) refuse(field, 'has a range whose low end is above its high end');
  if (values) return (bits) => values.valueAt(between(low, high, bits));
  if (low < 0n || high > MAX_LENGTH) refuse(field, `needs lengths from 0 to ${formatNumber(MAX_LENGTH)}`);
  return (bits) => {
    const letters = Buffer.alloc(Number(between(low, high, bits)));
    for (let at = 0; at < letters.length; at++) letters[at] = LETTERS[bits() % LETTERS.length]!;
    return type === 'bytes' ? new Binary(letters) : letters.toString();
  };
}

function sequence(
  field: Field,
  given: Sequence,
  rows: number,
  countable?: Countable,
): (row: number) => unknown {
  const { name, type } = field;
  if (!countable) refuse(field, `cannot be a sequence in the type ${type}`);
  if (given.start == null && (type === 'timestamp' || type === 'date')) refuse(field, 'needs a `start`');
  const start = parseCount(field, countable, given.start ?? 1);
  const step = parseOptionValue(name, given.step ?? countable.defaultStep, countable.stepOf);
  if (step === 0n) refuse(field, 'has a step of 0');
  const valueAt = (row: number): unknown => countable.valueAt(start + step * BigInt(row));
  parseOptionValue(name, 'the last value', () => valueAt(Math.max(0, rows - 1)));
  return valueAt;
}

export function buildGenerator(column: Column, options: Options): ColumnGenerator {
  const field = fieldOf(column, column.sequence ? 'int64' : 'string');
  const times = columnTimeOptions(options, column);
  const countable = asCountable(field, times);
  if (column.sequence) return { field, valueAt: sequence(field, column.sequence, options.count, countable) };
  if (column.random) {
    const draw = randomValues(field, column.random, countable);
    const bitsAt = bitsByRow(options.seed, field.name);
    return { field, valueAt: (row) => draw(bitsAt(row)) };
  }
  const toBytes = (text: string): Binary => new Binary(Buffer.from(text));
  const parse = field.type === 'bytes' ? toBytes : buildParser(field, times);
  const value = constantValue(field, column.value ?? null, parse);
  return { field, valueAt: () => value };
}
