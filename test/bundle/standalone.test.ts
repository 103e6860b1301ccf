import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startNode } from '../../scripts/node-process.js';
import { testFolder } from '../support/folder.js';
import { cli, LOCAL_JOB, npmPackage, setter, write } from './files.js';

test('a standalone bundle needs only Node and tar, and its installed Tidemark can make the next', async () => {
  const [here, there, beyond] = [testFolder(), testFolder(), testFolder()];
  write(here, {
    'rows.json': { ...LOCAL_JOB, threads: 1, transform: [{ use: '@acme/step' }, { use: './own.mjs' }] },
    'own.mjs': `import unit from 'units'; ${setter('own', 'unit')}`,
    ...npmPackage('node_modules/units', '2.0.0', 'export default 2'),
    ...npmPackage('node_modules/@acme/step', '1.0.0', `import unit from 'units'; ${setter('acme', 'unit')}`, {
      units: '1',
    }),
    ...npmPackage('node_modules/@acme/step/node_modules/units', '1.0.0', 'export default 1'),
  });
  const start = (cwd: string, ...args: string[]) =>
    startNode(['rows.bundle/start.cjs', ...args], { cwd }).done;
  const extract = (cwd: string) => execFileSync('tar', ['-xzf', 'rows.tgz'], { cwd });

  const { json } = await cli(here, 'bundle', 'rows.json', '--standalone', '-o', join(there, 'rows.tgz'));
  expect(json.command).toBe('tar -xzf rows.tgz && node rows.bundle/start.cjs');
  extract(there);
  const again = await start(there, 'bundle', '--standalone', '-o', join(beyond, 'rows.tgz'));
  expect(again).toMatchObject({ status: 0 });
  extract(beyond);

  const run = await start(beyond, '--json');
  expect(JSON.parse(run.stdout)).toMatchObject({ error: null, state: join(beyond, 'state/sync.db') });
  expect(readFileSync(join(beyond, 'out/rows.jsonl'), 'utf8')).toContain('"acme":1,"own":2');
  const folder = join(beyond, 'rows.bundle');
  const { code } = JSON.parse(readFileSync(join(folder, 'manifest.json'), 'utf8'));
  const packages = readdirSync(join(folder, code, 'node_modules/tidemark/node_modules'));
  expect(packages.filter((name) => /^(chdb|@temporalio|typescript|mongodb)$/.test(name))).toEqual([
    'mongodb',
  ]);

  write(beyond, { 'older.cjs': `Object.defineProperty(process.versions, 'modules', { value: '1' })` });
  expect(await startNode(['-r', './older.cjs', 'rows.bundle/start.cjs'], { cwd: beyond }).done).toMatchObject(
    {
      status: 2,
      stderr: expect.stringContaining('holds native code for Node'),
    },
  );
});
