// Infers the types of BSON values, and counts them for each field.
import type { Batch } from '../../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../../common/bson/view.js';
import { stripTrailingZeros } from '../../common/convert/exact-number.js';
import { commonScalar, commonType, type InferredType, type InferredScalar } from '../sql/inferred-types.js';
import { readDecimal } from '../../common/bson/decimal.js';
import type { InferenceOptions, FieldPath } from './layout.js';

export interface ObservedType {
  path: FieldPath;
  type: InferredType;
  /** How many values of this type the field had. */
  count: number;
}

/** Without a limit, a collection that uses values as field names would fill the memory. */
const MAX_FIELDS = 10_000;

export class FieldStats {
  private readonly fields = new Map<string, { path: FieldPath; counts: Map<InferredType, number> }>();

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
    const isJsonType = type === Type.Document && this.options.subdocuments === 'json';
    const inferred = isJsonType ? 'document' : inferType(source, type, at);
    const id = JSON.stringify(path);
    if (!this.fields.has(id) && this.fields.size < MAX_FIELDS)
      this.fields.set(id, { path, counts: new Map() });
    const counts = this.fields.get(id)?.counts;
    if (inferred && counts) counts.set(inferred, (counts.get(inferred) ?? 0) + 1);
  }

  /** Every type that was seen in each field. */
  get all(): ObservedType[] {
    return [...this.fields.values()].flatMap(({ path, counts }) =>
      [...counts].map(([type, count]) => ({ path, type, count })),
    );
  }
}

export function observeTypes(sample: Batch, options: InferenceOptions): ObservedType[] {
  const stats = new FieldStats(options);
  const source = new BsonView(sample.bytes);
  for (const start of sample.offsets) stats.addDocument(source, start);
  return stats.all;
}

/** Picks for each field the type that holds the most of its values. The fields keep their order. */
export function dominantTypes(observed: readonly ObservedType[]): ObservedType[] {
  const groupsByField = new Map<string, ObservedType[]>();
  for (const each of observed) {
    const id = JSON.stringify(each.path);
    const groups = groupsByField.get(id) ?? [];
    groupsByField.set(id, groups);
    const group = groups.find(({ type }) => commonType(type, each.type));
    if (group)
      Object.assign(group, { type: commonType(group.type, each.type), count: group.count + each.count });
    else groups.push({ ...each });
  }
  return [...groupsByField.values()].map((groups) =>
    groups.reduce((best, group) => (group.count > best.count ? group : best)),
  );
}

/** The BSON types whose inferred type does not depend on the value. */
const SCALARS: Partial<Record<Type, InferredScalar>> = {
  [Type.String]: 'string',
  [Type.Int32]: 'int',
  [Type.Double]: 'double',
  [Type.Date]: 'date',
  [Type.Bool]: 'bool',
  [Type.ObjectId]: 'objectId',
  [Type.Timestamp]: 'timestamp',
};

export function inferScalar(source: BsonView, type: Type, at: number): InferredScalar {
  if (type === Type.Int64) return Number.isSafeInteger(source.int64(at)) ? 'int' : 'long';
  if (type === Type.Binary && source.isUuid(at)) return 'uuid';
  return type === Type.Decimal128 ? decimalScalar(source, at) : (SCALARS[type] ?? 'json');
}

function decimalScalar(source: BsonView, at: number): InferredScalar {
  const exact = readDecimal(source, at);
  const isNegativeZero = exact?.digits === 0n && source.bytes[at + 15]! >= 0x80;
  if (!exact || isNegativeZero) return 'json';
  const { digits, exponent } = stripTrailingZeros(exact);
  const whole = String(digits).replace('-', '').length + exponent;
  if (whole <= 28 && exponent >= -10) return 'decimal';
  return whole <= 38 && exponent >= -38 ? 'wideDecimal' : 'json';
}

/** The narrowest type of a value. It is undefined for a null, and for an array that is empty or has only nulls. */
function inferType(source: BsonView, type: Type, at: number): InferredType | undefined {
  if (type === Type.Null) return undefined;
  if (type !== Type.Array) return inferScalar(source, type, at);
  let scalar: InferredScalar | undefined;
  let hasNulls = false;
  for (const item = new Walker(source, at); item.next();) {
    if (item.type === Type.Null) {
      hasNulls = true;
      continue;
    }
    const next = inferScalar(source, item.type, item.at);
    scalar = commonScalar(scalar ?? next, next) ?? 'json';
    if (scalar === 'json') return 'json';
  }
  return scalar && `${scalar}${hasNulls ? '?[]' : '[]'}`;
}
