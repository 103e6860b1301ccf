import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { startCli } from '../../support/cli.js';
import { testFolder } from '../../support/folder.js';

const READER = '{ use: generate, count: 2, columns: [{ name: n, type: int32, sequence: true }] }';

/** A folder in which Tidemark is not installed. */
function project(files: Record<string, string | object>) {
  const cwd = testFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return (...args: string[]) => startCli(args, { cwd }).done;
}

const FILES = {
  'package.json': { dependencies: { '@acme/shout': '1' } },
  'node_modules/@acme/shout/package.json': {
    type: 'module',
    keywords: ['tidemark-plugin'],
    exports: { import: './main.js' },
  },
  'node_modules/@acme/shout/node_modules/loud/package.json': { main: 'loud.cjs' },
  'node_modules/@acme/shout/node_modules/loud/loud.cjs': 'module.exports = (text) => text.toUpperCase();',
  'node_modules/@acme/shout/main.js': `
    import loud from 'loud';
    import { mapRows, z } from 'tidemark/plugin';
    export const transform = {
      kind: 'transform',
      description: 'Shouts.',
      options: z.strictObject({ field: z.string().describe('What to shout.'), times: z.number().default(1) }),
      create: ({ field }) => ({ open: () => (batch) => mapRows(batch, (row) => ({ ...row, [field]: loud(row[field]) })) }),
    };`,
  'jobs/greet.mjs': `
    import { mapRows, RowError, z } from 'tidemark/plugin';
    export default {
      kind: 'transform',
      options: z.strictObject({}),
      create: () => ({
        open: (_, { run }) => (batch) => mapRows(batch, (row) => {
          if (row.n > 1) throw new RowError('n', 'is too large');
          return { text: 'hello ' + run.node };
        }),
      }),
    };`,
};

test.each([0, 1])(
  'a file and a package with its own dependencies run as steps, with %i threads',
  async (threads) => {
    const sync = project({
      ...FILES,
      'jobs/a.yaml': `{ reader: ${READER}, writer: { use: stdout }, threads: ${threads}, errorLimit: { records: 1 },
      transform: [{ use: ./greet.mjs }, { use: "@acme/shout", field: text }] }`,
    });

    const { status, jsonLines } = await sync('run', 'jobs/a.yaml', '--json');

    expect(status).toBe(0);
    expect(jsonLines).toMatchObject([
      { text: 'HELLO GREET' },
      { written: 1, rejected: 1, warnings: [expect.stringContaining('field n: greet:')] },
    ]);
    expect((await sync('rejects', 'list', 'jobs/a.yaml')).stdout).toContain('greet: is too large');
  },
);

test('a module that is no plugin is refused with the cause', async () => {
  const uses = [
    './none.js',
    'greet.mjs',
    './broken.mjs',
    './empty.mjs',
    './half.mjs',
    'not-installed',
    '@acme/shout',
  ];
  const sync = project({
    ...FILES,
    'jobs/broken.mjs': "import 'absent';",
    'jobs/empty.mjs': 'export const a = 1;',
    'jobs/half.mjs': "export default { kind: 'transform', create() {} };",
    'jobs/a.yaml': `{ reader: ${READER}, writer: { use: stdout }, transform: ${JSON.stringify(uses.map((use) => ({ use })))} }`,
  });

  expect((await sync('check', 'jobs/a.yaml', '--json')).json.findings.map(({ message }) => message)).toEqual(
    [
      'there is no file',
      'write ./greet.mjs',
      "fails to load: Error: Cannot find package 'absent'",
      'exports no transform',
      'lacks `create`, or `options`',
      'no npm package of that name is installed',
      '`transform.6.field` is missing',
    ].map((text) => expect.stringContaining(text)),
  );
});

test('a plugin that lacks a method is refused before anything is read', async () => {
  const sync = project({
    'half.mjs': `import { z } from 'tidemark/plugin';
      export default { kind: 'writer', options: z.object({}), create: () => ({ open() {} }) };`,
    'a.yaml': `{ reader: ${READER}, writer: { use: ./half.mjs } }`,
  });

  expect(await sync('run', 'a.yaml', '--json')).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('The writer that ./half.mjs creates lacks inspect.') },
  });
});

test('`sync plugins` lists the built-in and the installed ones, and draws a template from the schema', async () => {
  const sync = project(FILES);

  const { plugins } = (await sync('plugins', '--json')).json;

  expect(plugins.filter(({ description }) => !description)).toEqual([]);
  expect(plugins.filter(({ name }) => name === 'mongodb').map(({ kind }) => kind)).toEqual([
    'reader',
    'writer',
  ]);
  const shout = plugins.find(({ name }) => name === '@acme/shout');
  expect(shout.options).toMatchObject([
    { name: 'field', type: 'text', required: true, description: 'What to shout.' },
    { name: 'times', required: false, default: 1 },
  ]);
  expect(parse(shout.template)).toEqual({ transform: [{ use: '@acme/shout', field: '<text>' }] });
  expect((await sync('plugins', './jobs/greet.mjs')).stdout).toContain('use: ./jobs/greet.mjs');
  expect(await sync('plugins', 'mongdb')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('did you mean'),
  });
});
