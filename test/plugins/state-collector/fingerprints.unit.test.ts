import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FingerprintTable, MAX_FINGERPRINTS } from '../../../plugins/state-collector/fingerprints.js';

test('the table behaves as a map, through growing, forgetting and saving', () => {
  const change = fc.tuple(fc.integer({ min: 1, max: 200 }), fc.integer({ min: -2, max: 2 }));
  fc.assert(
    fc.property(fc.array(change, { maxLength: 400, size: 'max' }), (changes) => {
      const table = new FingerprintTable();
      for (const [key, content] of changes) table.set(key, -key, content, 9);
      const restored = new FingerprintTable(table.toString());
      for (const [key, content] of new Map(changes)) {
        expect(restored.has(key, -key)).toBe(content !== 0);
        expect(restored.matches(key, -key, content, 9)).toBe(content !== 0);
        expect(restored.has(key, key)).toBe(false);
      }
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('a full table turns new keys away, and still updates those it has', () => {
  const table = new FingerprintTable();
  for (let key = 1; key <= MAX_FINGERPRINTS; key++) table.set(key, 0, 1, 1);
  expect(table.overflowed).toBe(false);
  table.set(-1, 0, 1, 1);
  table.set(1, 0, 2, 2);
  expect([table.overflowed, table.has(-1, 0), table.matches(1, 0, 2, 2)]).toEqual([true, false, true]);
});
