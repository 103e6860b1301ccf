import { isInteger, isSafeNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import { isObject } from '../../../../src/plugin/index.js';
import { revive } from '../../../common/read/filter.js';
import type { LossPolicy } from '../../../common/convert/loss.js';
import { NUMBERS } from './numbers.js';

function numberOf(text: string, policy: LossPolicy): unknown {
  if (!isInteger(text)) return NUMBERS[isSafeNumber(text) ? 'double' : 'decimal'](text, policy);
  const fits = (bits: number): boolean => BigInt.asIntN(bits, BigInt(text)) === BigInt(text);
  return NUMBERS[fits(32) ? 'int32' : fits(64) ? 'int64' : 'decimal'](text, policy);
}

function valueOf(json: unknown, policy: LossPolicy): unknown {
  if (json instanceof LosslessNumber) return numberOf(json.value, policy);
  if (Array.isArray(json)) return json.map((item) => valueOf(item, policy));
  if (!isObject(json)) return json;
  const entries = Object.entries(json);
  if (entries.length === 1 && entries[0]![0].startsWith('$')) return revive(JSON.parse(stringify(json)!));
  return new Map(entries.map(([name, item]) => [name, valueOf(item, policy)]));
}

/** Extended JSON as a value, each number in the narrowest type that holds it. */
export function fromJson(text: string, policy: LossPolicy): unknown {
  return valueOf(parse(text), policy);
}
