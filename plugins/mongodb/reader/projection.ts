import type { Document } from 'mongodb';
import { isWithin, type Selection, SyncError } from '../../../src/plugin/index.js';
import type { Options } from './options.js';

type Projection = Record<string, number>;

/**
 * The user's projection, or else the fields that the writer takes. Either way the whole `_id`, the whole key and
 * what the engine needs stay in: documents that lost a part of their key would become one row.
 */
export function projectionFor(
  { projection, key }: Pick<Options, 'projection' | 'key'>,
  { fields, cursor, needs = [] }: Selection,
): Document | undefined {
  const needed = ['_id', ...key, cursor ?? [], needs].flat();
  if (projection)
    return needed.reduce(
      (all, field) => letThrough(all, field, field === cursor ? 'the cursor' : 'the needed field'),
      withoutInnerPaths(projection),
    );
  // A projection cannot name a field that has a dot or starts with $.
  if (!fields || fields.some((field) => /^\$|\.|^$/.test(field))) return undefined;
  return Object.fromEntries(
    [...needed.map((path) => path.split('.', 1)[0]!), ...fields].map((field) => [field, 1]),
  );
}

/** MongoDB refuses `a.b` beside `a`. The inner path adds nothing, since `a` is kept or dropped whole. */
function withoutInnerPaths(given: Projection): Projection {
  const isInner = (path: string): boolean =>
    Object.keys(given).some((outer) => outer !== path && isWithin(path, outer));
  return Object.fromEntries(Object.entries(given).filter(([path]) => !isInner(path)));
}

/** Lets one field through and nothing else with it: a projection may be what keeps a secret in the source. */
function letThrough(given: Projection, field: string, what: string): Projection {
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
