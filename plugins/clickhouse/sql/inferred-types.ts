// What inferred columns hold. A column takes only values of its shape, so no value is ever taken for another.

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

export function splitInferredType(shape: InferredType): { scalar: Scalar; suffix: '' | '[]' | '?[]' } {
  const [, scalar, suffix] = /^(\w*)(.*)$/.exec(shape)!;
  return { scalar: scalar as Scalar, suffix: suffix as '' | '[]' | '?[]' };
}

export function isShape(text: string): text is InferredType {
  const { scalar, suffix } = splitInferredType(text as InferredType);
  return Object.hasOwn(SCALAR_TYPES, scalar) && ['', '[]', '?[]'].includes(suffix);
}

/** Nullable, so that a missing value is not taken for 0 or "". ClickHouse has no nullable array. */
export function typeOf(shape: InferredType, nullable = true): string {
  const { scalar, suffix } = splitInferredType(shape);
  const type = SCALAR_TYPES[scalar];
  if (suffix) return suffix === '[]' ? `Array(${type})` : `Array(Nullable(${type}))`;
  return nullable && scalar !== 'document' ? `Nullable(${type})` : type;
}

export function holds(column: Scalar, value: Scalar): boolean {
  return column === value || (WIDER[value]?.includes(column) ?? false);
}

export function joinScalars(a: Scalar, b: Scalar): Scalar | undefined {
  return holds(a, b) ? a : holds(b, a) ? b : undefined;
}

/** The narrowest shape that a column of either can become with no stored value changing. */
export function join(a: InferredType, b: InferredType): InferredType | undefined {
  if (a === b) return a;
  const [first, second] = [splitInferredType(a), splitInferredType(b)];
  const scalar = joinScalars(first.scalar, second.scalar);
  if (!scalar || !first.suffix !== !second.suffix) return undefined;
  return `${scalar}${first.suffix === '?[]' ? first.suffix : second.suffix}`;
}
