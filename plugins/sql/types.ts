// Columns and their values, in terms that fit every server.
import type { Field } from '../../src/plugin/index.js';
import { integerRange, plainDecimalSize } from '../common/convert/numbers.js';

/** A value as the server writes it: bytes for a binary column, and text for any other. */
export type Cell = string | Buffer | null;
export type Row = Cell[];
export type TextRow = (string | null)[];
export type Nested<Item> = Item | Nested<Item>[];

export type SqlType = {
  /** The expression to select, if the column's own text is not exact. `?` stands for the column. */
  readAs?: string;
  /** The cast to put after a literal, if the column would misread its text. */
  cast?: string;
  /** Set if ORDER BY and `>` may disagree on it, or cannot be used. */
  isUnordered?: boolean;
} & (
  | { kind: 'boolean' | 'uuid' | 'date' }
  | { kind: 'integer'; min: string; max: string; takesZero?: boolean }
  /** `hasSpecials`: it takes NaN and the infinities. */
  | { kind: 'decimal'; precision?: number; scale?: number; hasSpecials?: boolean }
  | { kind: 'float'; bits: 32 | 64; scale?: number; hasSpecials?: boolean }
  /** `pads`: it stores every value at its full length. `values`: those of an enum. */
  | { kind: 'text' | 'bytes'; length?: number; pads?: boolean; values?: string[] }
  /** `roundsNumbers`: it keeps numbers as 64-bit integers or doubles. */
  | { kind: 'json'; roundsNumbers?: boolean }
  /** A `datetime` has no zone, and an `instant` has. */
  | { kind: 'time' | 'datetime' | 'instant'; scale: number }
  | { kind: 'array'; item: SqlType }
);

export type TypeOf<Kind> = SqlType & { kind: Kind };

/** A type as CREATE TABLE spells it, and what it holds. */
export interface PlannedType {
  sql: string;
  type: SqlType;
}

export function integerType(bits: number, isUnsigned = false): TypeOf<'integer'> {
  const { min, max } = integerRange(bits, !isUnsigned);
  return { kind: 'integer', min: String(min), max: String(max) };
}

/** Describes a column's type in a message, with the limits that a value can exceed. */
export function typeText(type: SqlType): string {
  if (type.kind === 'array') return `array of ${typeText(type.item)}`;
  if (type.kind === 'integer') return `integer from ${type.min} to ${type.max}`;
  if (type.kind === 'decimal' && type.precision) return `decimal(${type.precision}, ${type.scale ?? 0})`;
  if ('values' in type && type.values) return 'enum';
  if ('length' in type && type.length) return `${type.kind}(${type.length})`;
  return type.kind === 'instant' ? 'timestamp' : type.kind;
}

/** The type that a column's values have in a batch. */
export function toFieldType(type: SqlType): Omit<Field, 'name'> {
  switch (type.kind) {
    case 'integer':
      if (BigInt(type.max) < 2n ** 31n) return { type: 'int32' };
      return { type: BigInt(type.max) < 2n ** 63n ? 'int64' : 'uint64' };
    case 'decimal':
      if (type.precision === undefined) return { type: 'decimal' };
      return { type: 'decimal', ...plainDecimalSize(type.precision, type.scale) };
    case 'datetime':
    case 'instant':
      return { type: 'timestamp', scale: type.scale };
    case 'float':
      return { type: 'double' };
    case 'text':
      return { type: 'string' };
    case 'array':
      return { type: 'any' };
    default:
      return { type: type.kind };
  }
}
