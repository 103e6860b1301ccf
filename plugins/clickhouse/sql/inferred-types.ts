// The types of inferred columns. They are finer than ClickHouse's own: a String column may hold only text, or only
// ObjectIds. A column takes only values of its inferred type, so two different values never look the same in it.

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

export type InferredScalar = keyof typeof SCALAR_TYPES;

/** `int?[]` is an array of integers and nulls. */
export type InferredType = InferredScalar | `${InferredScalar}[]` | `${InferredScalar}?[]`;

/** For each type, the types that hold all of its values exactly, narrowest first. */
const WIDER: Partial<Record<InferredScalar, InferredScalar[]>> = {
  int: ['long', 'double', 'decimal', 'wideDecimal'],
  long: ['decimal', 'wideDecimal'],
  decimal: ['wideDecimal'],
};

export function splitInferredType(inferred: InferredType): {
  scalar: InferredScalar;
  suffix: '' | '[]' | '?[]';
} {
  const [, scalar, suffix] = /^(\w*)(.*)$/.exec(inferred)!;
  return { scalar: scalar as InferredScalar, suffix: suffix as '' | '[]' | '?[]' };
}

export function isInferredType(text: string): text is InferredType {
  const { scalar, suffix } = splitInferredType(text as InferredType);
  return Object.hasOwn(SCALAR_TYPES, scalar) && ['', '[]', '?[]'].includes(suffix);
}

/** The ClickHouse type. It is Nullable so that a missing value differs from 0 or "", but an array or JSON cannot be. */
export function columnTypeOf(inferred: InferredType, nullable = true): string {
  const { scalar, suffix } = splitInferredType(inferred);
  const type = SCALAR_TYPES[scalar];
  if (suffix) return suffix === '[]' ? `Array(${type})` : `Array(Nullable(${type}))`;
  return nullable && scalar !== 'document' ? `Nullable(${type})` : type;
}

export function holds(column: InferredScalar, value: InferredScalar): boolean {
  return column === value || (WIDER[value]?.includes(column) ?? false);
}

export function commonScalar(a: InferredScalar, b: InferredScalar): InferredScalar | undefined {
  return holds(a, b) ? a : holds(b, a) ? b : undefined;
}

/** The narrowest type to which a column of either type can be widened without changing a stored value. */
export function commonType(a: InferredType, b: InferredType): InferredType | undefined {
  if (a === b) return a;
  const [first, second] = [splitInferredType(a), splitInferredType(b)];
  const scalar = commonScalar(first.scalar, second.scalar);
  if (!scalar || !first.suffix !== !second.suffix) return undefined;
  return `${scalar}${first.suffix === '?[]' ? first.suffix : second.suffix}`;
}
