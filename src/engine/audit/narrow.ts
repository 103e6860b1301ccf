// Finds where two sides differ by counting key ranges, and compares the keys only of the ranges whose counts have changed.
import pLimit from 'p-limit';
import type { KeyRange } from '../../plugin/reader.js';
import type { CountedRange } from '../../state/schema.js';
import type { AuditedTarget } from './audited-target.js';
import type { Counted, Healer } from './healer.js';

/** The state keeps about this many ranges, each with its steady difference. */
const SAVED_RANGES = 64;
/** A range whose count has changed is divided into this many parts. */
const PARTS = 16;
/** No range is cut smaller than this many documents, since comparing them costs no more than counting them. */
const MIN_RANGE = 1000;

/** `keys` is about how many the range has in the source, whatever the filter. */
interface SizedRange extends CountedRange {
  keys: number;
}

type ExaminedRange = SizedRange & Counted;

/** Returns the counts of the whole stream as they are once the held rows are deleted, and the ranges to save. */
export async function narrowDown(
  audited: AuditedTarget,
  healer: Healer,
  estimate: number,
): Promise<Counted & { ranges: CountedRange[] }> {
  const { reader, stream, pipeline } = audited.run.inspection;
  const { readBack } = await audited.inputs({ keysOnly: true });
  const savedSize = Math.max(MIN_RANGE, Math.ceil(estimate / SAVED_RANGES));

  /** Nothing is known about the parts, so they are expected to have a row for each document. */
  async function divide({ from, before }: KeyRange, keys: number, most: number): Promise<SizedRange[]> {
    const parts: SizedRange[] = [{ from, keys, difference: 0 }];
    while (parts.length < most) {
      const rest = { from: parts.at(-1)!.from, before };
      const cut = await audited.ask(() => reader.keyRanges!.cut(stream.name, rest, keys));
      if (cut === undefined) break;
      parts.push({ from: cut, keys, difference: 0 });
    }
    return parts;
  }

  /** The parts follow each other, and the last one ends at `before`. */
  async function count(parts: SizedRange[], before: string | undefined): Promise<ExaminedRange[]> {
    const ranges = parts.map(({ from }, index) => ({ from, before: parts[index + 1]?.from ?? before }));
    const cuts = parts.slice(1).map(({ from }) => from!);
    const [documents, rows] = await Promise.all([
      pLimit(pipeline.channels).map(ranges, (range) => audited.countDocuments(range)),
      audited.ask(() => readBack.count!({ from: parts[0]!.from, before }, cuts)),
    ]);
    const counted: ExaminedRange[] = [];
    for (const [index, part] of parts.entries())
      counted.push(...(await examine(part, ranges[index]!, documents[index]!, rows[index]!)));
    return counted;
  }

  async function examine(
    part: SizedRange,
    range: KeyRange,
    documents: number,
    rows: number,
  ): Promise<ExaminedRange[]> {
    const keys = Math.max(part.keys, documents);
    if (documents - rows === part.difference) return [{ ...part, keys, documents }];
    // With many differences in a range, all of its parts would differ too, and dividing it would only add counts.
    const isSparse = documents > 4 * MIN_RANGE && Math.abs(documents - rows) * MIN_RANGE < documents;
    if (isSparse || documents > 2 * savedSize) {
      const parts = await divide(range, Math.max(MIN_RANGE, Math.ceil(keys / PARTS)), PARTS);
      if (parts.length > 1) return count(parts, range.before);
    }
    return [{ from: part.from, keys, ...(await healer.compareAndCount(range, { keysOnly: true })) }];
  }

  const saved = audited.progress.ranges?.map((range, _, all) => ({ ...range, keys: estimate / all.length }));
  const counted = await count(saved ?? (await divide({}, savedSize, SAVED_RANGES)), undefined);
  return {
    documents: counted.reduce((sum, { documents }) => sum + documents, 0),
    difference: counted.reduce((sum, { difference }) => sum + difference, 0),
    ranges: joinNeighbours(counted),
  };
}

/** Joins small ranges, so that no more than `SAVED_RANGES` are left. Their differences add up. */
export function joinNeighbours(ranges: readonly SizedRange[]): CountedRange[] {
  const size = ranges.reduce((sum, { keys }) => sum + keys, 0) / SAVED_RANGES;
  const joined = new Map<number, CountedRange>();
  let keysBefore = 0;
  for (const { from, keys, difference } of ranges) {
    // A range goes where its middle lies, so that ranges of equal size stay apart.
    const place = Math.min(SAVED_RANGES - 1, Math.floor((keysBefore + keys / 2) / size) || 0);
    const first = joined.get(place) ?? { from, difference: 0 };
    joined.set(place, { ...first, difference: first.difference + difference });
    keysBefore += keys;
  }
  return [...joined.values()];
}
