import { isIPv4, isIPv6 } from 'node:net';
import { formatDecimal } from '../../../../common/bson/decimal.js';
import { writeJson } from '../../../../common/bson/extended-json.js';
import type { Output } from '../../../../common/bson/output.js';
import { type BsonView, Type } from '../../../../common/bson/view.js';
import { applyLossPolicy, ConversionError } from '../../../../common/convert/loss.js';
import { isUuidText } from '../../../../common/convert/text.js';
import { hasFourDigitYear } from '../../../../common/time/iso-time.js';
import { type ColumnPolicy, type Encode, wrongType } from '../encode.js';

const UUID_GROUPS = [0, 4, 6, 8, 10, 16];

/** Writes a value as text, with no length before it. A type with no plain text form is written as Extended JSON. */
function writeText(out: Output, source: BsonView, type: Type, at: number): void {
  const { view } = source;
  if (type === Type.String || type === Type.Symbol) out.copy(source, at + 4, view.getInt32(at, true) - 1);
  else if (type === Type.ObjectId) out.hex(source, at, 12);
  else if (type === Type.Int64) out.ascii(String(view.getBigInt64(at, true)));
  else if (type === Type.Decimal128) out.ascii(formatDecimal(source, at));
  else if (type === Type.Double) {
    const value = view.getFloat64(at, true);
    out.ascii(Object.is(value, -0) ? '-0' : String(value));
  } else if (type === Type.Date && hasFourDigitYear(source.int64(at))) {
    out.isoTime(source.int64(at));
  } else if (type === Type.Binary && source.isUuid(at)) {
    for (let group = 0; group < 5; group++) {
      if (group > 0) out.ascii('-');
      out.hex(source, at + 5 + UUID_GROUPS[group]!, UUID_GROUPS[group + 1]! - UUID_GROUPS[group]!);
    }
  } else if (type === Type.Binary && source.bytes[at + 4] === 0)
    out.copy(source, at + 5, view.getInt32(at, true));
  else writeJson(out, source, type, at);
}

function withLength(write: Encode): Encode {
  return (out, source, type, at) => {
    const start = out.claim(1);
    write(out, source, type, at);
    out.varintAt(start, out.length - start - 1);
  };
}

const anyText = withLength(writeText);

export const jsonString = withLength(writeJson);

export const string: Encode = (out, source, type, at) => {
  if (type === Type.String) {
    const size = source.view.getInt32(at, true) - 1;
    out.varint(size);
    out.copy(source, at + 4, size);
  } else if (type === Type.ObjectId) {
    out.byte(24);
    out.hex(source, at, 12);
  } else anyText(out, source, type, at);
};

/** Pads with zero bytes, as ClickHouse does. An ObjectId or Binary of exactly this size is copied raw. */
export function fixedString(size: number, policy: ColumnPolicy): Encode {
  return (out, source, type, at) => {
    const start = out.length;
    if (type === Type.ObjectId && size === 12) out.copy(source, at, 12);
    else if (type === Type.Binary && source.view.getInt32(at, true) === size) out.copy(source, at + 5, size);
    else writeText(out, source, type, at);
    if (out.length - start > size) {
      applyLossPolicy(policy, 'clamp', 'it is too long');
      out.length = start + size;
      // Move back to the start of a UTF-8 character.
      while (type === Type.String && out.length > start && out.bytes[out.length]! >> 6 === 2) out.length--;
    }
    out.zeros(start + size - out.length);
  };
}

/** NaN for any other type. */
function readNumber(source: BsonView, type: Type, at: number): number {
  if (type === Type.Int32) return source.view.getInt32(at, true);
  if (type === Type.Int64) return source.int64(at);
  return type === Type.Double ? source.view.getFloat64(at, true) : NaN;
}

/** Takes a name or a number. The server would store an unknown number, and every later SELECT would fail. */
export function enumeration(size: number, values: readonly [string, number][]): Encode {
  const byName = new Map(values);
  const numbers = new Set(byName.values());
  return (out, source, type, at) => {
    const value = type === Type.String ? byName.get(source.string(at)) : readNumber(source, type, at);
    if (value === undefined || !numbers.has(value)) throw new ConversionError('it is none of its names');
    out.integer(value, size);
  };
}

function uuidBytes(source: BsonView, type: Type, at: number): Uint8Array {
  if (type === Type.Binary && source.isUuid(at)) return source.bytes.subarray(at + 5, at + 21);
  // Drivers wrote the legacy subtype 3 in different byte orders, so it cannot be read safely.
  if (type !== Type.String) throw wrongType();
  const text = source.string(at);
  if (!isUuidText(text)) throw new ConversionError('it is not a UUID');
  return Buffer.from(text.replaceAll('-', ''), 'hex');
}

/** ClickHouse stores each half of a UUID with its bytes reversed. */
export const uuid: Encode = (out, source, type, at) => {
  const bytes = uuidBytes(source, type, at);
  const start = out.claim(16);
  for (let i = 0; i < 16; i++) out.bytes[start + i] = bytes[i ^ 7]!;
};

export const ipv4: Encode = (out, source, type, at) => {
  let address = readNumber(source, type, at);
  if (type === Type.String && isIPv4(source.string(at)))
    address = Buffer.from(source.string(at).split('.').map(Number)).readUInt32BE();
  if (address >>> 0 !== address) throw new ConversionError('it is not an IPv4 address');
  out.integer(address, 4);
};

export const ipv6: Encode = (out, source, type, at) => {
  if (type === Type.Binary && source.view.getInt32(at, true) === 16) {
    out.copy(source, at + 5, 16);
    return;
  }
  const given = type === Type.String ? source.string(at) : '';
  const text = isIPv4(given) ? `::ffff:${given}` : given;
  if (!isIPv6(text) || text.includes('%')) throw new ConversionError('it is not an IPv6 address');
  // The URL parser leaves only hex groups, and at most one gap.
  const [head = [], tail = []] = new URL(`http://[${text}]`).hostname
    .slice(1, -1)
    .split('::')
    .map((part) => part.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  out.append(Buffer.from(groups.map((group) => group.padStart(4, '0')).join(''), 'hex'));
};
