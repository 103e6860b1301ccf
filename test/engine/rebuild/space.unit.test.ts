import { expect, test } from 'vitest';
import { checkSpace } from '../../../src/engine/rebuild/space.js';

const MIB = 2 ** 20;

test('the needs of tables on one disk add up, and those on other disks do not', () => {
  const table = (disk: string) => ({ disk, needed: 60 * MIB, free: 100 * MIB });

  expect(checkSpace([table('fast'), table('slow')])).toEqual([]);
  expect(checkSpace([table('fast'), table('slow'), table('fast')])).toMatchObject([
    {
      level: 'fatal',
      message: 'The rebuild needs 120 MiB on the disk fast, which has 100 MiB free.',
      fix: 'Free 20 MiB more, or rebuild fewer tables with --stream.',
    },
  ]);
});
