import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findCandidates } from '../../../src/engine/verify/join.js';
import { Spill } from '../../../src/engine/verify/spill.js';
import { Batch } from '../../../src/plugin/batch.js';

type Row = readonly [key: bigint, value: bigint];

const digests = (rows: readonly Row[]) => Buffer.from(new BigUint64Array(rows.flat()).buffer);

function candidates(documents: readonly Row[], rows: readonly Row[], buckets: number) {
  const [source, destination] = [new Spill(buckets, 0), new Spill(buckets, 0)];
  // Long keys, so that blocks fill up and go to disk.
  source.add(
    digests(documents),
    Batch.from(documents.map(([key]) => ({ _id: String(key).padEnd(key % 2n ? 3000 : 9000) }))),
  );
  destination.add(digests(rows));
  const found = Array.from({ length: buckets }, (_, bucket) =>
    findCandidates(source.read(bucket), destination.read(bucket), false),
  ).flat();
  source.close();
  destination.close();
  return found.map(
    ({ keyHash, source: met }) =>
      `${keyHash} ${met ? Batch.from([met.key]).rows().next().value._id.trim() : ''}`,
  );
}

test('exactly the keys that are not one equal row on each side are candidates', () => {
  // Few values in each half of a hash, so that keys often share a slot or a bucket.
  const half = fc.bigInt(0n, 5n);
  const hash = fc.tuple(half, half).map(([high, low]) => (high << 32n) | (low << 8n) | (low & 1n));
  const side = fc.array(fc.tuple(hash, fc.constantFrom(1n, 1n << 40n)), { maxLength: 40, size: 'max' });
  fc.assert(
    fc.property(side, side, fc.constantFrom(1, 3, 600), (documents, rows, buckets) => {
      const expected = [...new Set([...documents, ...rows].map(([key]) => key))].flatMap((key) => {
        const [ours, theirs] = [documents, rows].map((all) => all.filter((row) => row[0] === key));
        const agree =
          ours.length > 0 && theirs.length === 1 && ours.every(([, value]) => value === theirs[0][1]);
        return agree ? [] : `${key} ${ours.length > 0 ? key : ''}`;
      });
      expect(candidates(documents, rows, buckets).sort()).toEqual(expected.sort());
    }),
    { seed: 1, numRuns: 200 },
  );
});
