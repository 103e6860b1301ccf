import { dirname } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { ROOT } from '../scripts/paths.js';

test('no folder has more than 15 source files of its own', () => {
  const counts = new Map<string, number>();
  for (const file of globSync('{src,plugins}/**/*.ts', { cwd: ROOT }))
    counts.set(dirname(file), (counts.get(dirname(file)) ?? 0) + 1);
  expect(counts.size).toBeGreaterThan(0);
  expect([...counts].filter(([, count]) => count > 15)).toEqual([]);
});
