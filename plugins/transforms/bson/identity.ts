import { canonicalText, readQuantity } from './numbers.js';
import { isContainer, type Raw, readEntries } from './raw.js';

function canonical(value: Raw): unknown {
  const number = readQuantity(value);
  if (number !== undefined) return canonicalText(number);
  if (!isContainer(value)) return [value.type, value.bytes.toString('base64')];
  return [value.type, readEntries(value).map(([name, inner]) => [name, canonical(inner)])];
}

/** The same text for the values of equal keys. Numbers go by value: 1 as an Int32 and as an Int64 are one key. */
export function buildKeyText(key: readonly Raw[]): string {
  return JSON.stringify(key.map(canonical));
}
