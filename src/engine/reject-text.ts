import { deserialize, EJSON } from 'bson';
import type { Json } from '../plugin/json.js';
import type { RejectSummary } from '../plugin/store.js';

/** Base64 BSON as Extended JSON that is relaxed wherever that loses no digit. */
export function documentJson(base64: string): Json {
  const document = deserialize(Buffer.from(base64, 'base64'), {
    bsonRegExp: true,
    validation: { utf8: false },
  });
  const text = JSON.stringify(EJSON.serialize(document, { relaxed: false }), (_, value: unknown) => {
    const { $numberInt, $numberDouble, $date } = (value ?? {}) as {
      $numberInt?: string;
      $numberDouble?: string;
      $date?: { $numberLong?: string };
    };
    const number = Number($numberInt ?? $numberDouble);
    if (Number.isFinite(number)) return number;
    const date = new Date(Number($date?.$numberLong));
    return date.getTime() >= 0 && date.getUTCFullYear() <= 9999 ? { $date: date.toISOString() } : value;
  });
  return JSON.parse(text) as Json;
}

export function describeReject({ key, field, reason }: RejectSummary): string {
  return `${JSON.stringify(documentJson(key)).slice(0, 200)}: ${field === null ? '' : `field ${field}: `}${reason}`;
}
