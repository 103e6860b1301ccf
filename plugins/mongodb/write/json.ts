import { isInteger, isSafeNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import { isObject } from '../../../src/plugin/json.js';
import { revive } from '../../common/filter.js';
import { NUMBERS, type Round } from './numbers.js';

function numberOf(text: string, round: Round): unknown {
  if (!isInteger(text)) return NUMBERS[isSafeNumber(text) ? 'double' : 'decimal'](text, round);
  const fits = (bits: number): boolean => BigInt.asIntN(bits, BigInt(text)) === BigInt(text);
  return NUMBERS[fits(32) ? 'int32' : fits(64) ? 'int64' : 'decimal'](text, round);
}

function valueOf(json: unknown, round: Round): unknown {
  if (json instanceof LosslessNumber) return numberOf(json.value, round);
  if (Array.isArray(json)) return json.map((item) => valueOf(item, round));
  if (!isObject(json)) return json;
  const entries = Object.entries(json);
  if (entries.length === 1 && entries[0]![0].startsWith('$')) return revive(JSON.parse(stringify(json)!));
  return new Map(entries.map(([name, item]) => [name, valueOf(item, round)]));
}

/** Extended JSON as a value, each number in the narrowest type that holds it. */
export function fromJson(text: string, round: Round): unknown {
  return valueOf(parse(text), round);
}
