import type { CursorProposal } from '../../src/plugin/reader.js';
import { Source, Type, Walker } from '../shared/bson.js';
import type { Collection } from './collection.js';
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

/** Times that at least half of the documents have. Those named for changes come first. */
export async function proposeCursors(collection: Collection): Promise<CursorProposal[]> {
  const batch = await sample(collection, {});
  const source = new Source(batch.bytes);
  const tallies = new Map<string, { field: string; kind: string; count: number }>();
  for (const start of batch.offsets) {
    for (const walker = new Walker(source, start); walker.next();) {
      const kind = kindOf(walker);
      if (!kind) continue;
      const tally = tallies.get(`${kind} ${walker.name}`) ?? { field: walker.name, kind, count: 0 };
      tallies.set(`${kind} ${walker.name}`, { ...tally, count: tally.count + 1 });
    }
  }

  const candidates = [...tallies.values()].filter(
    ({ field, kind, count }) =>
      count * 2 >= batch.length && (kind === 'time' || CHANGE_NAME.test(field) || TIME_NAME.test(field)),
  );
  const scored = await Promise.all(
    candidates.map(async ({ field, kind, count }) => {
      const indexed = (await collection.cursorIndex(field)) !== undefined;
      const followsChanges = CHANGE_NAME.test(field);
      const score = 4 * Number(followsChanges) + Number(indexed) + count / batch.length;
      return {
        score,
        proposal: { field, unit: kind === 'time' ? undefined : kind, indexed, followsChanges },
      };
    }),
  );
  return scored.sort((a, b) => b.score - a.score).map(({ proposal }) => proposal);
}
