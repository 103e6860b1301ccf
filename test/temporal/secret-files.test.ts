import { join } from 'node:path';
import { expect, test } from 'vitest';
import { write } from '../bundle/files.js';
import { testFolder } from '../support/folder.js';
import { column, dated, seed } from '../support/steps.js';
import { temporalRig } from './rig.js';

const SECRET = 'from-a-mounted-file';

const rig = temporalRig();

test('a worker reads secret files itself, and only in its --secrets', async () => {
  const folder = testFolder();
  const from = (name: string) => `\${file:${folder}/${name}}`;
  const setting = (name: string) => ({ transform: [{ use: 'set', fields: { label: from(name) } }] });
  const s = await rig.scenario({
    deletes: { hard: 'keep' },
    reader: { url: from('secrets/mongo'), filter: { note: { $ne: from('secrets/note') } } },
    ...setting('secrets/label'),
  });
  write(folder, {
    'secrets/mongo': s.env.MONGODB_URL,
    'secrets/label': SECRET,
    'secrets/note': SECRET,
    'secrets-2/label': SECRET,
  });
  await seed(s, dated([1]));
  const worker = await rig.worker(['--secrets', join(folder, 'secrets')]);
  const run = async () => (await s.begin('--full').done).json;

  expect(await run()).toMatchObject({ error: null, written: 1 });
  expect(await column(s, 'label')).toEqual([SECRET]);

  for (const name of ['secrets-2/label', 'secrets/../secrets-2/label']) {
    s.jobWith(setting(name));
    expect((await run()).error).toContain(`It reads secret files only in ${join(folder, 'secrets')},`);
  }

  // The hook runs after the coordinator has read the file, so only the worker sees the change.
  const before = (...command: string[]) => s.jobWith({ hooks: { beforeRead: { use: 'command', command } } });
  const label = join(folder, 'secrets/label');
  before('cp', join(folder, 'secrets/mongo'), label);
  expect((await run()).error).toContain(`It does not have the coordinator's value of file:${label}.`);
  before('rm', label);
  expect((await run()).error).toMatch(/cannot run this job.*fields\.label` needs the file .* does not exist/);

  const seen = (await rig.history(s.database)) + worker.output.stderr;
  expect(seen).toContain('secrets/label');
  for (const text of [SECRET, s.env.MONGODB_URL!]) expect(seen.includes(text), text).toBe(false);
});
