// How rejects are shown. Only `documentJson` gives values, and it is for the `sync rejects` commands alone.
import { deserialize, EJSON } from 'bson';
import type { Json } from '../../plugin/helpers/json.js';
import { formatDiagnosis } from '../../plugin/safety/diagnosis.js';
import type { Reject } from '../../plugin/state/collector.js';
import type { Disclosure } from '../../state/store/disclosure.js';

/** Some documents use data as field names. This finds e-mail addresses, and numbers as long as a phone's or a card's. */
const NAME_IS_DATA = /[^.]@[^.]+\.|\d{9}/;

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

/** Null if nothing of it may be shown. A document without a key is stored under its whole content. */
export function publicKey(base64: string, { keyFields }: Pick<Disclosure, 'keyFields'>): Json {
  if (keyFields.length === 0) return null;
  const fields = Object.entries(documentJson(base64) as Record<string, Json>);
  const shown = fields.filter(([name]) => keyFields.includes(name));
  return shown.length > 0 ? Object.fromEntries(shown) : null;
}

export function publicRejectKey(
  { key, digest }: Pick<Reject, 'key' | 'digest'>,
  disclosure: Disclosure,
): Json {
  const isUnreadable = digest === '';
  return isUnreadable && !disclosure.unreadableHasKey ? null : publicKey(key, disclosure);
}

export function publicParts({ field, summary }: Pick<Reject, 'field' | 'summary'>): {
  field: string | null;
  summary: string;
} {
  return {
    field: field !== null && NAME_IS_DATA.test(field) ? '***' : field,
    summary: summary ?? formatDiagnosis(undefined),
  };
}

export function describeProblem(reject: Pick<Reject, 'field' | 'summary'>): string {
  const { field, summary } = publicParts(reject);
  return field === null ? summary : `field ${field}: ${summary}`;
}

export function describeReject(reject: Omit<Reject, 'document' | 'reason'>, disclosure: Disclosure): string {
  const key = publicRejectKey(reject, disclosure);
  return (key === null ? '' : `${JSON.stringify(key).slice(0, 200)}: `) + describeProblem(reject);
}
