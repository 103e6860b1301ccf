// From a column's type to its encoder.
import { Type } from '../../../common/bson/view.js';
import { Output } from '../../../common/bson/output.js';
import { type ColumnType, decimalSize, parseType } from '../../sql/types.js';
import {
  holds,
  splitInferredType,
  type Scalar,
  type InferredType,
  columnTypeOf,
} from '../../sql/inferred-types.js';
import { inferScalar } from '../field-stats.js';
import { array, map, nullable, present, tuple } from './values/containers.js';
import { type Encode, type Rules, wrongType } from './encode.js';
import { EMPTY_JSON, json } from './values/json.js';
import { bool, decimal, float32, float64, integer } from './values/numbers.js';
import { enumeration, fixedString, ipv4, ipv6, jsonText, string, uuid } from './values/text.js';
import { date, dateTime } from './values/times.js';

/** An encoder for a value that is there. Only a Nullable one also takes null. */
export function compile(type: ColumnType, rules: Rules): Encode {
  switch (type.kind) {
    case 'integer':
      return integer(type.size, type.signed, rules);
    case 'decimal':
      return decimal(type.precision, type.scale, rules);
    case 'float':
      return type.size === 4 ? float32(rules) : float64(rules);
    case 'date':
      return date(type.size, rules);
    case 'dateTime':
      return dateTime(type, rules);
    case 'fixedString':
      return fixedString(type.size, rules);
    case 'enum':
      return enumeration(type.size, type.values);
    case 'nullable':
      return nullable(compile(type.inner, rules), rules);
    case 'array':
      return array(compileItem(type.inner, rules));
    case 'map':
      return map(compile(type.key, rules), compileItem(type.value, rules));
    case 'tuple':
      return tuple(type.items.map((item) => ({ name: item.name, encode: compileItem(item.type, rules) })));
    case 'json':
      return json(rules);
    default:
      return { bool, string, uuid, ipv4, ipv6 }[type.kind];
  }
}

/** An encoder for a value inside another, which may also be null or missing. */
export function compileItem(type: ColumnType, rules: Rules): Encode {
  const encode = compile(type, rules);
  return type.kind === 'nullable' ? encode : present(encode, type, defaultOf(type), rules);
}

/** The BSON type whose every value has the shape, which spares most values a closer look. */
const NATURAL: Partial<Record<Scalar, Type>> = {
  string: Type.String,
  int: Type.Int32,
  long: Type.Int64,
  double: Type.Double,
  date: Type.Date,
  document: Type.Document,
};

/** An encoder for an inferred column, which converts nothing: "42" does not fit an integer's. */
export function compileInferred(shape: InferredType, rules: Rules): Encode {
  const { scalar, suffix } = splitInferredType(shape);
  if (scalar === 'json') return nullable(jsonText, rules);
  const natural = NATURAL[scalar];
  const encode = compile(parseType(columnTypeOf(scalar, false)), rules);
  const strict: Encode = (out, source, type, at) => {
    if (type !== natural && !holds(scalar, inferScalar(source, type, at))) throw wrongType();
    encode(out, source, type, at);
  };
  if (suffix) return array(suffix === '[]' ? strict : nullable(strict, rules));
  return scalar === 'document' ? strict : nullable(strict, rules);
}

const FIXED_SIZES = { bool: 1, string: 1, array: 1, map: 1, ipv4: 4, ipv6: 16, uuid: 16 };

/** What ClickHouse stores when a column of this type is left out: NULL, zero, empty, or an Enum's first name. */
export function defaultOf(type: ColumnType): Buffer {
  if (type.kind === 'tuple') return Buffer.concat(type.items.map((item) => defaultOf(item.type)));
  const out = new Output(32);
  if (type.kind === 'nullable') out.byte(1);
  else if (type.kind === 'json') out.append(EMPTY_JSON);
  else if (type.kind === 'enum') out.integer(type.values[0]![1], type.size);
  else if (type.kind === 'decimal') out.zeros(decimalSize(type.precision));
  else out.zeros('size' in type ? type.size : FIXED_SIZES[type.kind]);
  return out.written;
}
