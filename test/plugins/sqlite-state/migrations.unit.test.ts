import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openDatabase } from '../../../plugins/sqlite-state/database.js';
import { testFolder } from '../../support/folder.js';

async function readSchema(path: string) {
  const database = await openDatabase(path, true);
  const objects = database.prepare('SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name').all();
  const pragmas = ['application_id', 'user_version', 'auto_vacuum'].map((name) => database.pragma(name));
  database.close();
  return { objects, pragmas };
}

test('a new file has the same schema as one that was migrated from format 3', async () => {
  const folder = testFolder();
  copyFileSync(new URL('fixtures/state-3.db', import.meta.url), join(folder, 'old.db'));

  expect(await readSchema(join(folder, 'new.db'))).toEqual(await readSchema(join(folder, 'old.db')));
});
