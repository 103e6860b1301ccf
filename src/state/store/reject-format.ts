// How rejects are shown. Only `documentJson` reveals a document's values, so only the `sync rejects` commands may show its result.
import { deserialize, type Document, EJSON } from 'bson';
import type { Json } from '../../plugin/helpers/json.js';
import { formatDiagnosis } from '../../plugin/safety/diagnosis.js';
import type { Reject } from '../../plugin/state/collector.js';
import type { Disclosure } from './disclosure.js';

type RejectReason = Pick<Reject, 'field' | 'summary'>;

/** Some documents use data as field names. This finds e-mail addresses, and numbers as long as a phone's or a card's. */
const NAME_IS_DATA = /[^.]@[^.]+\.|\d{9}/;

/** It accepts whatever a rejected document may hold, such as invalid UTF-8. */
export function decodeDocument(base64: string): Document {
  return deserialize(Buffer.from(base64, 'base64'), { bsonRegExp: true, validation: { utf8: false } });
}

/** Converts base64 BSON to Extended JSON, in the relaxed form wherever that loses no digit. */
export function documentJson(base64: string): Json {
  const canonical = EJSON.serialize(decodeDocument(base64), { relaxed: false });
  const text = JSON.stringify(canonical, (_, value: unknown) => {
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

/** The fields of a key that may be shown, or null if none may. A document without a key has its whole content as its key. */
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

/** The name of a field or a column, unless it looks like a value. */
export function publicField(name: string): string {
  return NAME_IS_DATA.test(name) ? '***' : name;
}

/** The parts of a reject's reason that hold no values. */
export function publicParts({ field, summary }: RejectReason): RejectReason & { summary: string } {
  return {
    field: field === null ? null : publicField(field),
    summary: summary ?? formatDiagnosis(undefined),
  };
}

export function describeProblem(reject: RejectReason): string {
  const { field, summary } = publicParts(reject);
  return field === null ? summary : `field ${field}: ${summary}`;
}

export function describeReject(reject: Omit<Reject, 'document' | 'reason'>, disclosure: Disclosure): string {
  const key = publicRejectKey(reject, disclosure);
  return (key === null ? '' : `${JSON.stringify(key).slice(0, 200)}: `) + describeProblem(reject);
}
