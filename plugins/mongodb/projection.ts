import type { Document } from 'mongodb';
import { type Selection, SyncError } from '../../src/plugin/index.js';
import type { Options } from './options.js';

const isWithin = (path: string, outer: string): boolean => `${path}.`.startsWith(`${outer}.`);

/** The user's projection, which always leaves the cursor in, or else the fields that the writer takes. */
export function projectionFor(
  given: Options['projection'],
  { fields, cursor }: Selection,
): Document | undefined {
  if (given) return cursor === undefined ? given : withCursor(given, cursor);
  // A projection cannot name a field that has a dot or starts with $.
  if (!fields || fields.some((field) => /^\$|\.|^$/.test(field))) return undefined;
  return Object.fromEntries(['_id', cursor?.split('.', 1)[0] ?? '_id', ...fields].map((field) => [field, 1]));
}

/** Lets the cursor through and nothing else with it: a projection may be what keeps a secret in the source. */
function withCursor(given: Record<string, number>, cursor: string): Document {
  const others = Object.entries(given).filter(([path]) => !isWithin(path, cursor));
  const [around, flag] = others.find(([path]) => isWithin(cursor, path)) ?? [];
  if (flag === 0) {
    throw SyncError.refused(
      `The projection drops ${around!}, which holds the cursor ${cursor}.`,
      `Drop the other fields of ${around!} one by one.`,
    );
  }
  const flags = Object.values(given);
  const keeps = flags.length > 0 && !flags.includes(0);
  return Object.fromEntries(keeps && around === undefined ? [...others, [cursor, 1]] : others);
}
