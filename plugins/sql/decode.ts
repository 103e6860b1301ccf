// Decodes a server's cells into the values of a batch. src/plugin/shape.ts defines their types.
import { Binary, Decimal128, Double, UUID } from 'bson';
import { DECIMAL128_DIGITS } from '../common/bson/decimal.js';
import { shortestFloat } from '../common/convert/exact-number.js';
import { hasFourDigitYear, parseIsoTime } from '../common/time/iso-time.js';
import { ConversionError } from '../common/convert/loss.js';
import { timestampValue } from '../common/time/times.js';
import type { WallClock } from '../common/time/wall-clock.js';
import type { Dialect } from './dialect.js';
import { type Cell, type Nested, type SqlType, toFieldType } from './types.js';

export interface Decoding {
  dialect: Dialect;
  clock: WallClock;
  zeroDates?: 'keep' | 'null';
}

const parseDecimal = (text: string): Decimal128 => Decimal128.fromString(text);

/** A value that is no instant, such as `infinity` or a zero date, stays the server's text. */
function timestamp(text: string, isWall: boolean, scale: number, clock: WallClock): Date | string {
  const time = parseIsoTime(text);
  if (!time) return text;
  const seconds = isWall
    ? clock.instantAt(time.seconds)
    : time.seconds - (time.isWall ? clock.standardOffset : 0);
  if (seconds === undefined) throw new ConversionError(`is a time that ${clock.timezone} skips`);
  if (scale > 3 && !hasFourDigitYear(seconds * 1000))
    throw new ConversionError('is not within the years 0 to 9999 in UTC');
  return timestampValue({ seconds, fraction: time.fraction }, scale);
}

function textDecoder(type: SqlType, decoding: Decoding): (text: string) => unknown {
  const isDropped = (text: string): boolean => decoding.zeroDates === 'null' && text.startsWith('0000-00-00');
  const field = toFieldType(type);
  switch (type.kind) {
    case 'boolean':
      return (text) => text === 't' || text === '1';
    case 'integer':
      if (field.type === 'uint64') return parseDecimal;
      return field.type === 'int32' ? Number : BigInt;
    case 'decimal':
      return (field.precision ?? Infinity) > DECIMAL128_DIGITS ? String : parseDecimal;
    case 'float':
      return (text) => new Double(type.bits === 32 ? shortestFloat(Number(text)) : Number(text));
    case 'uuid':
      return (text) => new UUID(text);
    case 'date':
      return (text) => (isDropped(text) ? null : text);
    case 'datetime':
    case 'instant':
      return (text) =>
        isDropped(text) ? null : timestamp(text, type.kind === 'datetime', type.scale, decoding.clock);
    case 'array': {
      const decode = decoder(type.item, decoding);
      const item = (each: Nested<Cell>): unknown => (Array.isArray(each) ? each.map(item) : decode(each));
      return (text) => decoding.dialect.parseArray?.(text, type.item)?.map(item) ?? text;
    }
    default:
      return String;
  }
}

/** The returned function may throw a `ConversionError`. */
export function decoder(type: SqlType, decoding: Decoding): (cell: Cell) => unknown {
  if (type.kind === 'bytes') return (cell) => (cell === null ? null : new Binary(cell as Buffer));
  const decode = textDecoder(type, decoding);
  return (cell) => (cell === null ? null : decode(cell.toString()));
}
