// Writes BSON as relaxed Extended JSON, with no object in between. The text differs from the relaxed form only
// where that loses digits: an Int64 beyond 2^53 keeps its wrapper.
import { YEAR_10000 } from '../time/iso-time.js';
import { formatDecimal } from './decimal.js';
import { Output } from './output.js';
import { type BsonView, MalformedBson, MAX_DEPTH, Type, TYPE_ALIASES } from './view.js';

const OLD_BINARY_SUBTYPE = 2;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** The high bit of each byte of `word` that JSON must escape, at least up to the first such byte. */
function escapesIn(word: number): number {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  const found =
    ((word - 0x20202020) & ~word) |
    ((quotes - 0x01010101) & ~quotes) |
    ((backslashes - 0x01010101) & ~backslashes);
  return found & 0x80808080;
}

/**
 * Writes the bytes from `start` to the zero byte at `end`, as a JSON string. Invalid UTF-8 is not
 * changed. It copies four bytes at a time until one needs escaping, which for most text is only that zero byte.
 */
export function writeJsonString(out: Output, source: BsonView, start: number, end: number): void {
  out.reserve(end - start + 6);
  const from = source.view;
  const to = out.view;
  const shift = out.length + 1 - start;
  to.setUint8(out.length, QUOTE);
  let at = start;
  for (const last = source.bytes.length - 4; at <= last; at += 4) {
    const word = from.getInt32(at, true);
    to.setInt32(at + shift, word, true);
    const escapes = escapesIn(word);
    if (escapes === 0) continue;
    at += (31 - Math.clz32(escapes & -escapes)) >> 3;
    break;
  }
  out.length = at + shift;
  if (at < end) writeEscaped(out, source, at, end);
  out.byte(QUOTE);
}

const ESCAPES = Array.from({ length: 256 }, (_, byte) =>
  byte < 0x20 || byte === QUOTE || byte === BACKSLASH
    ? JSON.stringify(String.fromCharCode(byte)).slice(1, -1)
    : undefined,
);

function writeEscaped(out: Output, { bytes }: BsonView, start: number, end: number): void {
  for (let at = start; at < end; at++) {
    const escape = ESCAPES[bytes[at]!];
    if (escape === undefined) out.byte(bytes[at]!);
    else out.ascii(escape);
  }
}

/** Writes the digits directly, because making a string is slow. */
function writeInt32(out: Output, value: number): void {
  if (value < 0) {
    out.ascii(String(value));
    return;
  }
  let size = 1;
  for (let limit = 10; value >= limit; limit *= 10) size++;
  const start = out.claim(size);
  const { bytes } = out;
  for (let at = start + size - 1; at >= start; at--) {
    const tens = (value / 10) | 0;
    bytes[at] = 48 + value - 10 * tens;
    value = tens;
  }
}

/** The value must have been checked by `BsonView.valueEnd`. What is nested in it is checked here. */
export function writeJson(out: Output, source: BsonView, type: Type, at: number, depth = 0): void {
  const { view } = source;
  switch (type) {
    case Type.String:
      writeJsonString(out, source, at + 4, at + 3 + view.getInt32(at, true));
      return;
    case Type.Document:
    case Type.Array:
      writeContainer(out, source, type === Type.Array, at, depth + 1);
      return;
    case Type.Int32:
      writeInt32(out, view.getInt32(at, true));
      return;
    case Type.Int64: {
      const value = source.int64(at);
      out.ascii(
        Number.isSafeInteger(value) ? String(value) : `{"$numberLong":"${view.getBigInt64(at, true)}"}`,
      );
      return;
    }
    case Type.Double:
      writeDouble(out, view.getFloat64(at, true));
      return;
    case Type.Bool:
      out.ascii(view.getUint8(at) === 1 ? 'true' : 'false');
      return;
    case Type.Null:
      out.ascii('null');
      return;
    case Type.Date:
      writeDate(out, source, at);
      return;
    case Type.ObjectId:
      out.ascii('{"$oid":"');
      out.hex(source, at, 12);
      out.ascii('"}');
      return;
    default:
      writeRare(out, source, type, at, depth);
  }
}

function writeContainer(out: Output, source: BsonView, isArray: boolean, start: number, depth: number): void {
  if (depth > MAX_DEPTH) throw new MalformedBson(`more than ${MAX_DEPTH} levels of nesting`);
  const limit = source.documentEnd(start);
  out.byte(isArray ? 0x5b : 0x7b);
  for (let field = start + 4; field < limit;) {
    if (field > start + 4) out.byte(0x2c);
    const type = source.bytes[field] as Type;
    const at = source.nameEnd(field + 1, limit);
    if (!isArray) {
      writeJsonString(out, source, field + 1, at - 1);
      out.byte(0x3a);
    }
    field = source.valueEnd(type, at, limit);
    if (type === Type.String) writeJsonString(out, source, at + 4, field - 1);
    else writeJson(out, source, type, at, depth);
  }
  out.byte(isArray ? 0x5d : 0x7d);
}

/** A whole number gets ".0", which tells a reader that it was a double. */
function writeDouble(out: Output, value: number): void {
  if (!Number.isFinite(value)) out.ascii(`{"$numberDouble":"${value}"}`);
  else if (!Number.isInteger(value)) out.ascii(String(value));
  else if (Number.isSafeInteger(value)) out.ascii(Object.is(value, -0) ? '-0.0' : `${value}.0`);
  else out.ascii(value.toExponential());
}

function writeDate(out: Output, source: BsonView, at: number): void {
  const time = source.int64(at);
  if (time < 0 || time >= YEAR_10000) {
    out.ascii(`{"$date":{"$numberLong":"${source.view.getBigInt64(at, true)}"}}`);
    return;
  }
  out.ascii('{"$date":"');
  out.isoTime(time);
  // The format leaves out a fraction of zero.
  if (time % 1000 === 0) {
    out.length -= '.000Z'.length;
    out.ascii('Z');
  }
  out.ascii('"}');
}

function writeRare(out: Output, source: BsonView, type: Type, at: number, depth: number): void {
  const { bytes, view } = source;
  const afterString = (start: number): number => start + 4 + view.getInt32(start, true);
  const text = (prefix: string, start: number): void => {
    out.ascii(prefix);
    writeJson(out, source, Type.String, start);
  };
  switch (type) {
    case Type.Decimal128:
      out.ascii(`{"$numberDecimal":"${formatDecimal(source, at)}"`);
      break;
    case Type.Timestamp:
      out.ascii(`{"$timestamp":{"t":${view.getUint32(at + 4, true)},"i":${view.getUint32(at, true)}}`);
      break;
    case Type.Binary: {
      const end = afterString(at) + 1;
      // The old subtype repeats its length. MongoDB does not check that, so a wrong length is taken as data.
      const hasLength =
        bytes[at + 4] === OLD_BINARY_SUBTYPE && end >= at + 9 && view.getInt32(at + 5, true) === end - at - 9;
      const start = at + (hasLength ? 9 : 5);
      const subtype = bytes.toString('hex', at + 4, at + 5);
      out.ascii(`{"$binary":{"base64":"${bytes.toString('base64', start, end)}","subType":"${subtype}"}`);
      break;
    }
    case Type.Regex: {
      const flags = bytes.indexOf(0, at) + 1;
      out.ascii('{"$regularExpression":{"pattern":');
      writeJsonString(out, source, at, flags - 1);
      out.ascii(',"options":');
      writeJsonString(out, source, flags, bytes.indexOf(0, flags));
      out.ascii('}');
      break;
    }
    case Type.Symbol:
    case Type.Code:
      text(type === Type.Code ? '{"$code":' : '{"$symbol":', at);
      break;
    case Type.CodeWithScope:
      text('{"$code":', at + 4);
      out.ascii(',"$scope":');
      writeJson(out, source, Type.Document, afterString(at + 4), depth);
      break;
    case Type.DbPointer:
      text('{"$dbPointer":{"$ref":', at);
      out.ascii(',"$id":');
      writeJson(out, source, Type.ObjectId, afterString(at));
      out.ascii('}');
      break;
    case Type.MinKey:
    case Type.MaxKey:
      out.ascii(`{"$${TYPE_ALIASES[type]}":1`);
      break;
    default:
      out.ascii('{"$undefined":true');
  }
  out.ascii('}');
}

export function jsonText(source: BsonView, type: Type, at: number): string {
  const out = new Output(64);
  writeJson(out, source, type, at);
  return out.written.toString();
}
