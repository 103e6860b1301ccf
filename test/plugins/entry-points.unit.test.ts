import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/paths.js';

/** The file and all of our files that it imports, directly or not. */
function importedFiles(entry: string): string[] {
  const files = new Set([entry]);
  for (const file of files) {
    for (const [, path] of readFileSync(join(ROOT, file), 'utf8').matchAll(/ from '(\.[^']*)\.js';/g))
      files.add(join(dirname(file), `${path}.ts`));
  }
  return [...files];
}

test.each([
  'plugins/clickhouse/ROLE/index.ts',
  'plugins/mongodb/ROLE/index.ts',
  'plugins/sql/mysql/ROLE.ts',
  'plugins/sql/postgres/ROLE.ts',
])('the reader and the writer in %s do not load each other', (entry) => {
  const loaded = (role: string, folder: string) =>
    importedFiles(entry.replace('ROLE', role)).filter((file) => file.includes(`/${folder}/`));

  expect(loaded('reader', 'client')).not.toEqual([]);
  expect(loaded('reader', 'writer')).toEqual([]);
  expect(loaded('writer', 'reader')).toEqual([]);
});
