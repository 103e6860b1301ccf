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

const LETTERS = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789');
const MAX_LENGTH = 1_000_000;

function refuse({ name }: Field, problem: string): never {
  throw SyncError.refused(`The column ${name} ${problem}.`, 'Change it in `columns`.');
}

/** Refuses a count that the type cannot hold, so that no row fails later. */
function checkRange(field: Field, scale: Countable, count: bigint, what: Constant): bigint {
  parseOptionValue(field.name, what, () => scale.valueAt(count));
  return count;
}

function randomValues(
  field: Field,
  ends: [Constant, Constant],
  scale: Countable | undefined,
): (bits: Bits) => unknown {
  const { name, type } = field;
  const range = (read: (end: Constant) => bigint): [bigint, bigint] => [read(ends[0]), read(ends[1])];
  const isLength = type === 'string' || type === 'bytes';
  if (type === 'boolean') {
    const [no, yes] = range((end) => parseOptionValue(name, end, parseUnits));
    if (no < 0n || yes < 0n || no + yes === 0n)
      refuse(field, 'needs the odds of false to true, such as [1, 1]');
    return (bits) => between(1n, no + yes, bits) > no;
  }
  if (!scale && !isLength) refuse(field, `cannot be random in the type ${type}`);
  const [low, high] = range((end) =>
    scale && !isLength
      ? checkRange(field, scale, parseOptionValue(name, end, scale.countOf), end)
      : parseOptionValue(name, end, parseUnits),
  );
  if (low > high) refuse(field, 'has a range whose low end is above its high end');
  if (scale && !isLength) return (bits) => scale.valueAt(between(low, high, bits));
  if (low < 0n || high > MAX_LENGTH) refuse(field, `needs lengths from 0 to ${formatNumber(MAX_LENGTH)}`);
  return (bits) => {
    const letters = Buffer.alloc(Number(between(low, high, bits)));
    for (let at = 0; at < letters.length; at++) letters[at] = LETTERS[bits() % LETTERS.length]!;
    return type === 'bytes' ? new Binary(letters) : letters.toString();
  };
}

function sequence(
  field: Field,
  given: NonNullable<Column['sequence']>,
  scale: Countable | undefined,
  count: number,
): ColumnGenerator['valueAt'] {
  if (!scale) refuse(field, `cannot be a sequence in the type ${field.type}`);
  if (given.start == null && (field.type === 'timestamp' || field.type === 'date'))
    refuse(field, 'needs a `start`');
  const first = given.start ?? 1;
  const start = checkRange(field, scale, parseOptionValue(field.name, first, scale.countOf), first);
  const step = parseOptionValue(field.name, given.step ?? scale.defaultStep, scale.stepOf);
  if (step === 0n) refuse(field, 'has a step of 0');
  checkRange(field, scale, start + step * BigInt(Math.max(0, count - 1)), 'the last value');
  return (row) => scale.valueAt(start + step * BigInt(row));
}

export function buildGenerator(column: Column, options: Options): ColumnGenerator {
  const field = fieldOf(column, column.sequence ? 'int64' : 'string');
  const times = columnTimeOptions(options, column.format);
  const scale = asCountable(field, times);
  if (column.sequence) return { field, valueAt: sequence(field, column.sequence, scale, options.count) };
  if (column.random) {
    const draw = randomValues(field, column.random, scale);
    const bitsAt = bitsByRow(options.seed, field.name);
    return { field, valueAt: (row) => draw(bitsAt(row)) };
  }
  const parse =
    field.type === 'bytes'
      ? (text: string): Binary => new Binary(Buffer.from(text))
      : buildParser(field, times);
  const value = constantValue(field, column.value ?? null, parse);
  return { field, valueAt: () => value };
}
