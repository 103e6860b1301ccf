import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { hook } from '../../plugins/command/index.js';
import { findImports } from '../../src/bundle/pack/imports.js';
import { startCli } from '../support/cli.js';
import { testFolder, waitFor } from '../support/index.js';
import { cli, LOCAL_JOB, npmPackage, pack, setter, write } from './files.js';

const firstRow = (folder: string) =>
  JSON.parse(readFileSync(join(folder, 'out/rows.jsonl'), 'utf8').split('\n')[0]!);

test('a bundle takes all that its job loads, and keeps data and state beside itself', async () => {
  const [here, there] = [testFolder(), testFolder()];
  write(here, {
    'package.json': {
      type: 'module',
      imports: { '#rates': './lib/rates.cjs' },
      scripts: { start: 'left behind' },
    },
    'base.json': { ...LOCAL_JOB, hooks: { beforeRead: { use: 'command', command: ['sh', 'before.sh'] } } },
    'jobs/rows.json': {
      extends: '../base.json',
      transform: [{ use: './plugin.js' }, { use: 'script', file: 'linked.js' }],
      hooks: { afterSuccess: { use: 'command', command: ['./after.sh', './hooks.log'] } },
    },
    'jobs/before.sh': 'echo before >> hooks.log',
    'jobs/after.sh': '#!/bin/sh\necho after >> "$1"',
    'jobs/plugin.js': `import rate from '#rates'; import unit from 'units'; ${setter('rate', 'rate + unit')}`,
    'lib/rates.cjs': `module.exports = require('./table').rate; // require('./unused.json')`,
    'lib/table.json': { rate: 7 },
    'lib/unused.json': {},
    'lib/step.js': `import { readFileSync } from 'node:fs';
      const word = readFileSync(new URL('./word.txt', import.meta.url), 'utf8');
      export default (row) => (row.never ? import(row.never) : { ...row, word });`,
    'lib/word.txt': 'old',
    ...npmPackage('node_modules/units', '1.0.0', `export default '%'`),
  });
  symlinkSync('../lib/step.js', join(here, 'jobs/linked.js'));
  const bundle = join(there, 'rows.tgz');
  const { files, notes } = (await cli(here, 'bundle', 'jobs/rows.json', '-o', bundle)).json;
  expect(files.map((path) => relative(here, path)).join(' ')).toBe(
    'jobs/after.sh jobs/before.sh jobs/linked.js jobs/plugin.js jobs/word.txt lib/rates.cjs lib/table.json package.json',
  );
  expect(notes).toEqual([
    expect.stringContaining('`writer.path` names a file, which is not packed'),
    expect.stringContaining('`hooks.beforeRead.command.0` names a program'),
    expect.stringContaining('step.js:3 computes the name of a module'),
  ]);

  const lacking = await cli(here, 'run', bundle);
  expect(lacking).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('npm install units@1.0.0') },
  });
  cpSync(join(here, 'node_modules'), join(there, 'node_modules'), { recursive: true });
  rmSync(join(there, '.tidemark'), { recursive: true });

  const both = await Promise.all(
    [here, there].map((cwd) => cli(cwd, 'run', relative(cwd, bundle), '--wait')),
  );
  const succeeded = { job: 'rows', error: null, state: join(there, 'state/sync.db') };
  expect(both.map(({ json }) => json)).toMatchObject([succeeded, succeeded]);
  expect(firstRow(there)).toMatchObject({ rate: '7%', word: 'old' });
  expect(readFileSync(join(there, 'hooks.log'), 'utf8')).toBe('before\nafter\n'.repeat(2));
  expect(readdirSync(join(there, '.tidemark'))).toHaveLength(1);

  // A scheduler takes up each newer bundle.
  const publish = (word: string) => {
    write(here, {
      'lib/word.txt': word,
      'jobs/often.json': { extends: 'rows.json', name: 'rows', schedule: { every: '200ms' } },
    });
    return cli(here, 'bundle', 'jobs/often.json', '-o', bundle);
  };
  await publish('new');
  const scheduler = startCli(['schedule', bundle], { cwd: here });
  onTestFinished(async () => void (await scheduler.kill()));
  const written = (word: string) =>
    waitFor(word, () => readFileSync(join(there, 'out/rows.jsonl'), 'utf8').includes(word));
  await written('new');
  await publish('newest');
  await written('newest');
  scheduler.signal('SIGTERM');
  await scheduler.done;
  expect(existsSync(join(here, 'state'))).toBe(false);
});

test('a bundle of format 1 still runs, from its snapshot', async () => {
  const folder = testFolder();
  mkdirSync(join(folder, 'jobs'));
  copyFileSync(new URL('fixtures/format-1.tgz', import.meta.url), join(folder, 'jobs/count.tgz'));
  const { json } = await cli(folder, 'run', 'jobs/count.tgz', '-p', 'ROWS=1');
  expect(json).toMatchObject({ job: 'count', error: null, written: 1, state: join(folder, 'state/sync.db') });
  // Its script had counted two rows when the snapshot was taken.
  expect(firstRow(join(folder, 'jobs'))).toMatchObject({ count: 3 });
});

test('a bundle of a bundle has the same files, the included ones too', async () => {
  const folder = testFolder();
  const job = { ...LOCAL_JOB, transform: [{ use: 'script', file: 'step.mjs' }] };
  write(folder, {
    'rows.json': job,
    'step.mjs': 'export default (row) => row',
    'more/a.sh': 'TOKEN=abcdef',
    'more/.env': '',
  });
  const at = (name: string) => join(folder, name);
  const first = await pack(at('rows.json'), at('1.tgz'), { include: [at('more')] });
  expect(first.packed).toEqual([at('more/a.sh'), at('step.mjs')]);
  expect(first.notes).toContainEqual(expect.stringContaining('a.sh:1 may hold a secret'));
  expect((await pack(at('1.tgz'), at('2.tgz'))).manifest.files).toEqual(first.manifest.files);
  await expect(pack(at('1.tgz'), at('rows.json'))).rejects.toThrow("exists, and is no bundle's file");
  await expect(pack(at('1.tgz'), at('2.tgz'), { withState: true })).rejects.toThrow('has no state');
});

test('imports are found in code, and not in comments, texts or patterns', () => {
  const source = `
    import a, { b } from "./a.js"; import './b.js'; export * from './c.js';
    const quote = /["']/, url = 'http://host', d = await import(\`./d.js\`, {});
    /* import './no.js' */ const text = "require('./no.js')", half = 1 / 2, e = require('e/f');
    Array.from('no'); read(join(__dirname, 'data', 'g.csv')); import(\`./\${name}.js\`);`;
  expect(findImports(source)).toEqual({
    modules: ['./a.js', './b.js', './c.js', './d.js', 'e/f'],
    assets: ['data/g.csv'],
    computed: [5],
  });
});

test.each([
  [['./notify.sh', './report.csv'], ['./notify.sh']],
  [['python3', '-u', 'tools/notify.py', 'other.py'], ['tools/notify.py']],
  [['sh', '-c', './notify.sh'], []],
  [['ssh', 'host', './notify.sh'], []],
])('the hook %j needs the files %j', (command, files) => {
  expect(hook.files!(hook.options.parse({ command }))).toEqual(files);
});
