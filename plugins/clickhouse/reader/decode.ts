// Decodes RowBinary into the values of a batch.
import { isUtf8 } from 'node:buffer';
import { SocketAddress } from 'node:net';
import { Decimal128, Double, UUID } from 'bson';
import type { Field } from '../../../src/plugin/index.js';
import { DECIMAL_BIAS, DECIMAL128_DIGITS } from '../../common/bson/decimal.js';
import { formatValue } from '../../common/bson/value-text.js';
import { formatUnits } from '../../common/convert/exact-number.js';
import { formatDay } from '../../common/time/iso-time.js';
import { timestampValue } from '../../common/time/times.js';
import { type ColumnType, decimalSize } from '../sql/types.js';
import type { Input } from './input.js';

export type Decode = (input: Input) => unknown;

/** The field type that a column type has in a schema, and the function that reads its values. */
interface ColumnReader extends Omit<Field, 'name'> {
  decode: Decode;
}

function decimal128(units: bigint, scale: number): Decimal128 {
  const bits = (units < 0n ? (1n << 127n) - units : units) | (BigInt(DECIMAL_BIAS - scale) << 113n);
  const bytes = Buffer.allocUnsafe(16);
  bytes.writeBigUInt64LE(BigInt.asUintN(64, bits));
  bytes.writeBigUInt64LE(bits >> 64n, 8);
  return new Decimal128(bytes);
}

function decimal(size: number, signed: boolean, precision: number, scale: number): ColumnReader {
  const value = precision <= DECIMAL128_DIGITS ? decimal128 : formatUnits;
  const decode: Decode = (input) => value(input.bigInteger(size, signed), scale);
  return { type: 'decimal', precision, scale, decode };
}

function integer(size: number, signed: boolean): ColumnReader {
  const bits = 8 * size - Number(signed);
  if (bits < 32) return { type: 'int32', decode: (input) => input.integer(size, signed) };
  if (bits < 64) return { type: 'int64', decode: (input) => input.bigInteger(size, signed) };
  if (bits === 64)
    return { type: 'uint64', decode: (input) => decimal128(input.bigInteger(size, signed), 0) };
  return decimal(size, signed, String(1n << BigInt(bits)).length, 0);
}

function dateTime(size: number, scale: number): ColumnReader {
  const second = 10n ** BigInt(scale);
  const decode: Decode = (input) => {
    const ticks = input.bigInteger(size, size === 8);
    const rest = ((ticks % second) + second) % second;
    const seconds = Number((ticks - rest) / second);
    if (Math.abs(seconds) > 864e10) throw new RangeError('a time is more than 270,000 years away');
    return timestampValue({ seconds, fraction: String(rest).padStart(scale, '0') }, scale);
  };
  return { type: 'timestamp', scale, decode };
}

/** ClickHouse's strings are any bytes, and BSON's only UTF-8. */
const textOrBytes = (bytes: Buffer): unknown => (isUtf8(bytes) ? bytes.toString() : bytes);

function ipv6(input: Input): string {
  const hex = input.slice(16).toString('hex');
  return new SocketAddress({ address: hex.replace(/.{4}(?=.)/g, '$&:'), family: 'ipv6' }).address;
}

/** A map becomes a document. If a key repeats or cannot be a field name, it becomes an array of pairs. */
function map(key: Decode, value: Decode): Decode {
  return (input) => {
    const pairs = Array.from({ length: input.count() }, () => [key(input), value(input)] as const);
    const document = new Map(
      pairs.map(([name, item]) => [name instanceof Buffer ? '\0' : formatValue(name)!, item]),
    );
    return document.size === pairs.length && ![...document.keys()].join().includes('\0') ? document : pairs;
  };
}

function tuple(items: Extract<ColumnType, { kind: 'tuple' }>['items']): Decode {
  const decoders = items.map(({ name, type }) => ({ name, decode: columnReader(type).decode }));
  return items.every(({ name }) => name !== undefined)
    ? (input) => new Map(decoders.map(({ name, decode }) => [name, decode(input)]))
    : (input) => decoders.map(({ decode }) => decode(input));
}

export function columnReader(type: ColumnType): ColumnReader {
  switch (type.kind) {
    case 'integer':
      return integer(type.size, type.signed);
    case 'decimal':
      return decimal(decimalSize(type.precision), true, type.precision, type.scale);
    case 'float': {
      const read = type.size === 4 ? 'readFloatLE' : 'readDoubleLE';
      return { type: 'double', decode: (input) => new Double(input.bytes[read](input.take(type.size))) };
    }
    case 'bool':
      return { type: 'boolean', decode: (input) => input.integer(1, false) !== 0 };
    case 'date':
      return { type: 'date', decode: (input) => formatDay(input.integer(type.size, type.size === 4)) };
    case 'dateTime':
      return dateTime(type.size, type.precision);
    case 'string':
    case 'json':
      return { type: type.kind, decode: (input) => textOrBytes(input.slice(input.count())) };
    case 'fixedString':
      return { type: 'string', decode: (input) => textOrBytes(input.slice(type.size)) };
    case 'enum': {
      const names = new Map(type.values.map(([name, value]) => [value, name]));
      const nameOf = (value: number): string => names.get(value) ?? String(value);
      return { type: 'string', decode: (input) => nameOf(input.integer(type.size, true)) };
    }
    case 'uuid':
      return { type: 'uuid', decode: (input) => new UUID(Buffer.from(input.slice(16)).swap64()) };
    case 'ipv4':
      return { type: 'string', decode: (input) => input.slice(4).toReversed().join('.') };
    case 'ipv6':
      return { type: 'string', decode: ipv6 };
    case 'nullable': {
      const inner = columnReader(type.inner);
      return { ...inner, decode: (input) => (input.integer(1, false) ? null : inner.decode(input)) };
    }
    case 'array': {
      const { decode } = columnReader(type.inner);
      return { type: 'any', decode: (input) => Array.from({ length: input.count() }, () => decode(input)) };
    }
    case 'map':
      return { type: 'any', decode: map(columnReader(type.key).decode, columnReader(type.value).decode) };
    case 'tuple':
      return { type: 'any', decode: tuple(type.items) };
  }
}
