import type { CursorProposal } from '../../src/plugin/reader.js';
import { Source, Type, Walker } from '../common/bson.js';
import type { Collection } from './collection.js';
import { cursorIndex } from './indexes.js';
import { sample } from './sample.js';

const CHANGE_NAME = /upd|modif|chang|edit|mtime|last.?(write|sav)/i;
const TIME_NAME = /time|date|stamp|(^|_)(ts|at)$|[a-z]At$/;

/** A number counts as a time if it falls between 2001 and 2128. */
function kindOf({ type, source, at }: Walker): string | undefined {
  if (type === Type.Date || type === Type.Timestamp) return 'time';
  const value =
    type === Type.Int32
      ? source.view.getInt32(at, true)
      : type === Type.Int64
        ? source.int64(at)
        : type === Type.Double
          ? source.view.getFloat64(at, true)
          : 0;
  return value >= 1e9 && value < 5e9 ? 's' : value >= 1e12 && value < 5e12 ? 'ms' : undefined;
}

/** Looks into sub-documents too. A query cannot name a field that has a dot or starts with $. */
function* timesIn(source: Source, start: number, prefix = ''): Generator<{ field: string; kind: string }> {
  for (const walker = new Walker(source, start); walker.next();) {
    if (/^\$|\.|^$/.test(walker.name)) continue;
    const field = prefix + walker.name;
    const kind = kindOf(walker);
    if (kind) yield { field, kind };
    else if (walker.type === Type.Document) yield* timesIn(source, walker.at, `${field}.`);
  }
}

/** Times that at least half of the documents have. Those named for changes come first. */
export async function proposeCursors(collection: Collection): Promise<CursorProposal[]> {
  const batch = await sample(collection, {});
  const source = new Source(batch.bytes);
  const tallies = new Map<string, { field: string; kind: string; count: number }>();
  for (const start of batch.offsets) {
    for (const { field, kind } of timesIn(source, start)) {
      const key = `${kind} ${field}`;
      tallies.set(key, { field, kind, count: (tallies.get(key)?.count ?? 0) + 1 });
    }
  }

  const candidates = [...tallies.values()].filter(
    ({ field, kind, count }) =>
      count * 2 >= batch.length && (kind === 'time' || CHANGE_NAME.test(field) || TIME_NAME.test(field)),
  );
  const scored = await Promise.all(
    candidates.map(async ({ field, kind, count }) => {
      const indexed = (await cursorIndex(collection, field)) !== undefined;
      const followsChanges = CHANGE_NAME.test(field);
      // A sub-document is often a copy of something else, whose times say nothing of this document.
      const isTopLevel = !field.includes('.');
      const score =
        8 * Number(followsChanges) + 4 * Number(isTopLevel) + Number(indexed) + count / batch.length;
      return {
        score,
        proposal: { field, unit: kind === 'time' ? undefined : kind, indexed, followsChanges },
      };
    }),
  );
  return scored.sort((a, b) => b.score - a.score).map(({ proposal }) => proposal);
}
