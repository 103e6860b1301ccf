import { type BsonView, Type, Walker } from '../../common/bson/view.js';
import { stripTrailingZeros } from '../../common/convert/exact-number.js';
import { type InferredType, join, joinScalars, type Scalar } from '../sql/inferred-types.js';
import { readDecimal } from '../../common/bson/decimal.js';
import type { InferenceOptions, FieldPath } from './layout.js';

export interface ObservedType {
  path: FieldPath;
  type: InferredType;
  /** How many values were seen. */
  count: number;
}

/** Collections that use values as field names would otherwise fill the memory. */
const MAX_FIELDS = 10_000;

/** Counts the shapes of the values in each field, to choose its column by. */
export class FieldStats {
  private readonly fields = new Map<string, { path: FieldPath; shapes: Map<InferredType, number> }>();

  constructor(private readonly options: InferenceOptions) {}

  addDocument(source: BsonView, start: number, path: FieldPath = []): void {
    for (const field = new Walker(source, start); field.next();)
      this.add([...path, field.name], source, field.type, field.at);
  }

  add(path: FieldPath, source: BsonView, type: Type, at: number): void {
    if (type === Type.Document && path.length <= this.options.flatten) {
      this.addDocument(source, at, path);
      return;
    }
    const shape =
      type === Type.Document && this.options.subdocuments === 'json'
        ? 'document'
        : inferType(source, type, at);
    const id = JSON.stringify(path);
    if (!this.fields.has(id) && this.fields.size < MAX_FIELDS)
      this.fields.set(id, { path, shapes: new Map() });
    const shapes = this.fields.get(id)?.shapes;
    if (shape && shapes) shapes.set(shape, (shapes.get(shape) ?? 0) + 1);
  }

  /** Every shape that was seen in each field. */
  get all(): ObservedType[] {
    return [...this.fields.values()].flatMap(({ path, shapes }) =>
      [...shapes].map(([shape, count]) => ({ path, type: shape, count })),
    );
  }
}

/** One shape for each field, in the order first seen: the one that holds the most of its values. */
export function commonest(seen: readonly ObservedType[]): ObservedType[] {
  const families = new Map<string, ObservedType[]>();
  for (const each of seen) {
    const id = JSON.stringify(each.path);
    const groups = families.get(id) ?? [];
    families.set(id, groups);
    const group = groups.find(({ type: shape }) => join(shape, each.type));
    if (group) Object.assign(group, { type: join(group.type, each.type), count: group.count + each.count });
    else groups.push({ ...each });
  }
  return [...families.values()].map((groups) =>
    groups.reduce((best, group) => (group.count > best.count ? group : best)),
  );
}

export function inferScalar(source: BsonView, type: Type, at: number): Scalar {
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
  const exact = readDecimal(source, at);
  const isNegativeZero = exact?.digits === 0n && source.bytes[at + 15]! >= 0x80;
  if (!exact || isNegativeZero) return 'json';
  const { digits, exponent } = stripTrailingZeros(exact);
  const whole = String(digits).replace('-', '').length + exponent;
  if (whole <= 28 && exponent >= -10) return 'decimal';
  return whole <= 38 && exponent >= -38 ? 'wideDecimal' : 'json';
}

/** The narrowest shape of a value. Null, and an array with no item but nulls, say nothing about one. */
export function inferType(source: BsonView, type: Type, at: number): InferredType | undefined {
  if (type === Type.Null) return undefined;
  if (type !== Type.Array) return inferScalar(source, type, at);
  let scalar: Scalar | undefined;
  let hasNulls = false;
  for (const item = new Walker(source, at); item.next();) {
    if (item.type === Type.Null) {
      hasNulls = true;
      continue;
    }
    const next = inferScalar(source, item.type, item.at);
    scalar = joinScalars(scalar ?? next, next) ?? 'json';
    if (scalar === 'json') return 'json';
  }
  return scalar && `${scalar}${hasNulls ? '?[]' : '[]'}`;
}
