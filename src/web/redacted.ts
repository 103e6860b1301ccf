import type { Redact } from '../job/secrets.js';
import { isObject } from '../plugin/json.js';

/** Left alone, or a password such as 2026 would garble every date. */
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]{8,12}Z$/;

/** A copy of plain data, with every text in it redacted. */
export function redacted<Data>(data: Data, redact: Redact): Data {
  const copy = (value: unknown): unknown => {
    if (typeof value === 'string') return TIME.test(value) ? value : redact(value);
    if (Array.isArray(value)) return value.map(copy);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item)]));
  };
  return copy(data) as Data;
}
