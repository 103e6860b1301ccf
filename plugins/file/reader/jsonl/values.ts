// Converts Extended JSON to BSON values. The `bson` library's parser is not enough: it rounds big numbers, and turns a
// bad number or date into 0.
import { type Document, EJSON } from 'bson';
import { LosslessNumber, stringify } from 'lossless-json';
import { instantToMilliseconds, RowError } from '../../../../src/plugin/index.js';
import {
  integerValue,
  parseDecimal128,
  parseDouble,
  parseJsonNumber,
  parseUnits,
} from '../../../common/convert/from-text/numbers.js';
import { parseBase64 } from '../../../common/convert/from-text/values.js';
import { ConversionError } from '../../../common/convert/loss.js';
import { isPlain } from '../../../common/bson/plain-names.js';
import { toInstant } from '../../../common/time/times.js';
import { orReject } from '../table.js';

/** As in MongoDB. */
const MAX_DEPTH = 200;

export const jsonText = (value: unknown): string => stringify(value) ?? 'null';

const scalarText = (value: unknown): string => (typeof value === 'string' ? value : jsonText(value));

function parseDate(given: unknown): Date {
  const instant = typeof given === 'string' ? toInstant(given) : undefined;
  if (instant && instant.fraction.length > 3)
    throw new ConversionError('is finer than the milliseconds of a date');
  const count = isPlain(given) ? given.$numberLong : given instanceof LosslessNumber ? given : undefined;
  const time = new Date(
    instant ? instantToMilliseconds(instant) : count ? Number(parseUnits(scalarText(count))) : NaN,
  );
  if (Number.isNaN(time.getTime())) throw new ConversionError('is not a valid date');
  return time;
}

function parseWithLibrary(_inner: unknown, wrapper: Document): unknown {
  const text = jsonText(wrapper);
  let value: unknown;
  try {
    value = EJSON.parse(text, { relaxed: false });
  } catch (error) {
    throw new ConversionError(`is not valid Extended JSON: ${(error as Error).message}`);
  }
  const base64: unknown = (wrapper.$binary as Document | undefined)?.base64;
  // The library skips the characters that are not base64.
  if (typeof base64 === 'string') parseBase64(base64);
  return value;
}

/** The keys of the wrappers that the library reads without loss. */
const LIBRARY_WRAPPERS =
  '$oid $binary $uuid $timestamp $regularExpression $symbol $code $code,$scope $minKey $maxKey';

const WRAPPERS = new Map<string, (inner: unknown, wrapper: Document) => unknown>([
  ['$numberInt', (inner) => integerValue(parseUnits(scalarText(inner)), 'int32')],
  ['$numberLong', (inner) => integerValue(parseUnits(scalarText(inner)), 'int64')],
  ['$numberDouble', (inner) => parseDouble(scalarText(inner))],
  ['$numberDecimal', (inner) => parseDecimal128(scalarText(inner))],
  ['$date', parseDate],
  ...LIBRARY_WRAPPERS.split(' ').map((keys) => [keys, parseWithLibrary] as const),
]);

/** Converts a parsed value to BSON's types. `path` names the field if the row is rejected. */
export function toBsonValue(value: unknown, path: string, depth = 0): unknown {
  if (depth > MAX_DEPTH) throw new RowError(null, `the row has more than ${MAX_DEPTH} levels of nesting`);
  if (value instanceof LosslessNumber)
    return orReject({ name: path, type: 'decimal' }, value.value, () => parseJsonNumber(value.value));
  if (Array.isArray(value)) return value.map((item) => toBsonValue(item, path, depth + 1));
  if (!isPlain(value)) return value;
  const names = Object.keys(value);
  const unwrap = depth > 0 && names[0]?.startsWith('$') ? WRAPPERS.get(names.join()) : undefined;
  if (unwrap) {
    const inner = value[names[0]!];
    return orReject({ name: path, type: names[0]! }, scalarText(inner), () => unwrap(inner, value));
  }
  return Object.fromEntries(
    names.map((name) => [name, toBsonValue(value[name], path ? `${path}.${name}` : name, depth + 1)]),
  );
}
