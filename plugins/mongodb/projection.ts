import type { Document } from 'mongodb';
import { type Selection, SyncError } from '../../src/plugin/index.js';
import type { Options } from './options.js';

const isWithin = (path: string, outer: string): boolean => `${path}.`.startsWith(`${outer}.`);

/** The user's projection, which always leaves in what the engine needs, or else the fields that the writer takes. */
export function projectionFor(
  given: Options['projection'],
  { fields, cursor, needs = [] }: Selection,
): Document | undefined {
  const needed = [cursor ?? [], needs].flat();
  if (given)
    return needed.reduce(
      (all, field) => letThrough(all, field, field === cursor ? 'the cursor' : 'the needed field'),
      given,
    );
  // A projection cannot name a field that has a dot or starts with $.
  if (!fields || fields.some((field) => /^\$|\.|^$/.test(field))) return undefined;
  return Object.fromEntries(
    ['_id', ...needed.map((path) => path.split('.', 1)[0]!), ...fields].map((field) => [field, 1]),
  );
}

/** Lets one field through and nothing else with it: a projection may be what keeps a secret in the source. */
function letThrough(given: Record<string, number>, field: string, what: string): Record<string, number> {
  const others = Object.entries(given).filter(([path]) => !isWithin(path, field));
  const [around, flag] = others.find(([path]) => isWithin(field, path)) ?? [];
  if (flag === 0) {
    throw SyncError.refused(
      `The projection drops ${around!}, which holds ${what} ${field}.`,
      `Drop the other fields of ${around!} one by one.`,
    );
  }
  const flags = Object.values(given);
  const keeps = flags.length > 0 && !flags.includes(0);
  return Object.fromEntries(keeps && around === undefined ? [...others, [field, 1]] : others);
}
