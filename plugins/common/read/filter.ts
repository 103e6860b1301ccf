// Parses the MongoDB queries that a job gives as filters.
import { createRequire } from 'node:module';
import { type Document, EJSON } from 'bson';
import { z } from 'zod';
import { checkShellNumbers, wrappedNumber } from './job-numbers.js';
import { isPlain, keepingNames } from '../bson/plain-names.js';

/** The keys that make an object one Extended JSON value. `$regex` is left to the server, which knows it too. */
const WRAPPER =
  /^\$(oid|date|number(Int|Long|Double|Decimal)|binary|uuid|timestamp|regularExpression|minKey|maxKey)$/;

const CURRENT_TIME = /\b(ISO)?Date\s*\(\s*\)|\bDate\.now\b|\bObjectId\s*\(\s*\)/;
/** A call of `Date` depends on this host's clock or zone, unless it is `new Date` of a number, a day or a zoned time. */
const LOCAL_DATE =
  /(?<!new\s+)\bDate\s*\(|\bDate\s*\((?!\s*(-?\d+|(["'])\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-]\d\d:?\d\d))?\2)\s*\))/;

/** A query from Extended JSON, or from text in that or the shell's syntax. No text is run as code. */
export function parseFilter(given: string | Document): Document {
  const filter = revive(typeof given === 'string' ? parseShell(given) : given);
  if (!isPlain(filter)) throw new Error('it must be one document, such as { status: "paid" }');
  return filter;
}

export const filterOption = keepingNames(
  z.union(
    [z.string(), z.record(z.string(), z.json())],
    'must be a query: keys and values, or text in shell syntax',
  ),
).transform((given, context) => {
  try {
    return parseFilter(given);
  } catch (error) {
    context.addIssue({ code: 'custom', message: `is not a valid query: ${(error as Error).message}` });
    return z.NEVER;
  }
});

function parseShell(text: string): unknown {
  if (CURRENT_TIME.test(text)) {
    throw new Error('it would differ on every run; use `incremental` for what is new, or $expr with $$NOW');
  }
  if (LOCAL_DATE.test(text)) {
    throw new Error("its date would depend on the host; write it as in ISODate('2026-01-01T00:00:00Z')");
  }
  checkShellNumbers(text);
  // Loaded only now: it brings a JavaScript parser, which most jobs never need.
  const shell = createRequire(import.meta.url)(
    '@mongodb-js/shell-bson-parser',
  ) as typeof import('@mongodb-js/shell-bson-parser');
  return shell.parse(text, { mode: shell.ParseMode.Loose });
}

/** Turns the Extended JSON in a value into BSON values. */
export function revive(value: unknown): unknown {
  if (value instanceof Date && Number.isNaN(value.getTime()))
    throw new Error('it has a date that cannot be read');
  if (Array.isArray(value)) return value.map(revive);
  if (!isPlain(value)) return value;
  if (!Object.keys(value).some((key) => WRAPPER.test(key))) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, revive(item)]));
  }
  if (Object.keys(value).length > 1)
    throw new Error(`${Object.keys(value).join(' and ')} cannot share one value`);
  const number = wrappedNumber(value);
  if (number) return number;
  const { $date } = value;
  if (isPlain($date)) return revive(new Date(Number(wrappedNumber($date)?.toString())));
  if (typeof $date === 'number') return revive(new Date($date));
  // JavaScript would read a time without a zone in this host's, and the same job would differ between hosts.
  if (typeof $date === 'string') return revive(new Date(/[T ][\d:.]+$/.test($date) ? `${$date}Z` : $date));
  return revive(EJSON.deserialize(value, { relaxed: false }));
}
