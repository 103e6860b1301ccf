import { canonicalText, readQuantity } from './numbers.js';
import { isContainer, type Raw, readEntries } from './raw.js';

function canonical(value: Raw): unknown {
  const number = readQuantity(value);
  if (number !== undefined) return canonicalText(number);
  if (!isContainer(value)) return [value.type, value.bytes.toString('base64')];
  return [value.type, readEntries(value).map(([name, inner]) => [name, canonical(inner)])];
}

/**
 * Returns the same text for equal keys. Numbers are compared by value, so 1 as an Int32 and as an Int64 are one key.
 * `KeyFields` compares bytes instead. The `changed` step stores a hash of this text, so it must not change.
 */
export function buildKeyText(key: readonly Raw[]): string {
  return JSON.stringify(key.map(canonical));
}
