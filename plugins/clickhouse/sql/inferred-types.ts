// What inferred columns hold. A column takes only values of its shape, so no value is ever taken for another.
import { type BsonView, Type, Walker } from '../../common/bson/view.js';
import { trimmed } from '../../common/convert/exact-number.js';
import { decimalOf } from '../writer/encode/values/exact.js';

const SCALAR_TYPES = {
  bool: 'Bool',
  /** Within ±2^53, so the column can still become Float64 exactly. */
  int: 'Int64',
  long: 'Int64',
  double: 'Float64',
  decimal: 'Decimal(38, 10)',
  wideDecimal: 'Decimal(76, 38)',
  string: 'String',
  objectId: 'String',
  date: "DateTime64(3, 'UTC')",
  uuid: 'UUID',
  timestamp: 'UInt64',
  /** Extended JSON text, which holds any value. */
  json: 'String',
  /** The JSON type, which holds documents only. */
  document: 'JSON',
} as const;

export type Scalar = keyof typeof SCALAR_TYPES;

/** `int?[]` is an array of integers and nulls. */
export type InferredType = Scalar | `${Scalar}[]` | `${Scalar}?[]`;

/** The shapes that hold every value of another exactly, narrowest first. */
const WIDER: Partial<Record<Scalar, Scalar[]>> = {
  int: ['long', 'double', 'decimal', 'wideDecimal'],
  long: ['decimal', 'wideDecimal'],
  decimal: ['wideDecimal'],
};

export function partsOf(shape: InferredType): { scalar: Scalar; suffix: '' | '[]' | '?[]' } {
  const [, scalar, suffix] = /^(\w*)(.*)$/.exec(shape)!;
  return { scalar: scalar as Scalar, suffix: suffix as '' | '[]' | '?[]' };
}

export function isShape(text: string): text is InferredType {
  const { scalar, suffix } = partsOf(text as InferredType);
  return Object.hasOwn(SCALAR_TYPES, scalar) && ['', '[]', '?[]'].includes(suffix);
}

/** Nullable, so that a missing value is not taken for 0 or "". ClickHouse has no nullable array. */
export function typeOf(shape: InferredType, nullable = true): string {
  const { scalar, suffix } = partsOf(shape);
  const type = SCALAR_TYPES[scalar];
  if (suffix) return suffix === '[]' ? `Array(${type})` : `Array(Nullable(${type}))`;
  return nullable && scalar !== 'document' ? `Nullable(${type})` : type;
}

export function holds(column: Scalar, value: Scalar): boolean {
  return column === value || (WIDER[value]?.includes(column) ?? false);
}

function joinScalars(a: Scalar, b: Scalar): Scalar | undefined {
  return holds(a, b) ? a : holds(b, a) ? b : undefined;
}

/** The narrowest shape that a column of either can become with no stored value changing. */
export function join(a: InferredType, b: InferredType): InferredType | undefined {
  if (a === b) return a;
  const [first, second] = [partsOf(a), partsOf(b)];
  const scalar = joinScalars(first.scalar, second.scalar);
  if (!scalar || !first.suffix !== !second.suffix) return undefined;
  return `${scalar}${first.suffix === '?[]' ? first.suffix : second.suffix}`;
}

export function scalarOf(source: BsonView, type: Type, at: number): Scalar {
  switch (type) {
    case Type.String:
      return 'string';
    case Type.Int32:
      return 'int';
    case Type.Int64:
      return Number.isSafeInteger(source.int64(at)) ? 'int' : 'long';
    case Type.Double:
      return 'double';
    case Type.Date:
      return 'date';
    case Type.Bool:
      return 'bool';
    case Type.ObjectId:
      return 'objectId';
    case Type.Timestamp:
      return 'timestamp';
    case Type.Binary:
      return source.isUuid(at) ? 'uuid' : 'json';
    case Type.Decimal128:
      return decimalScalar(source, at);
    default:
      return 'json';
  }
}

function decimalScalar(source: BsonView, at: number): Scalar {
  const exact = decimalOf(source, at);
  const isNegativeZero = exact?.digits === 0n && source.bytes[at + 15]! >= 0x80;
  if (!exact || isNegativeZero) return 'json';
  const { digits, exponent } = trimmed(exact);
  const whole = String(digits).replace('-', '').length + exponent;
  if (whole <= 28 && exponent >= -10) return 'decimal';
  return whole <= 38 && exponent >= -38 ? 'wideDecimal' : 'json';
}

/** The narrowest shape of a value. Null, and an array with no item but nulls, say nothing about one. */
export function shapeOf(source: BsonView, type: Type, at: number): InferredType | undefined {
  if (type === Type.Null) return undefined;
  if (type !== Type.Array) return scalarOf(source, type, at);
  let scalar: Scalar | undefined;
  let hasNulls = false;
  for (const item = new Walker(source, at); item.next();) {
    if (item.type === Type.Null) {
      hasNulls = true;
      continue;
    }
    const next = scalarOf(source, item.type, item.at);
    scalar = joinScalars(scalar ?? next, next) ?? 'json';
    if (scalar === 'json') return 'json';
  }
  return scalar && `${scalar}${hasNulls ? '?[]' : '[]'}`;
}
