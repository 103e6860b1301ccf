import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Linter } from 'eslint';
import ts from 'typescript-eslint';
import { expect, test } from 'vitest';
import { importCycles } from '../../scripts/import-cycles.js';
import { testFolder } from '../support/folder.js';

const config = {
  files: ['*.ts'],
  languageOptions: { parser: ts.parser },
  plugins: { tidemark: { rules: { cycles: importCycles } } },
  rules: { 'tidemark/cycles': 'error' },
};

/** Writes the files, and returns what the rule says about `a.ts`. */
function lint(files: Record<string, string>, folder = testFolder()) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const messages = new Linter({ cwd: folder }).verify(files['a.ts']!, config, join(folder, 'a.ts'));
  return messages.map(({ line, message }) => `${line}: ${message}`);
}

test.each([
  `import { x } from './FILE.js';`,
  `import './FILE.js';`,
  `import type { X } from './FILE.js';`,
  `import { type X } from './FILE.js';`,
  `export * from './FILE.js';`,
  `export * as x from './FILE.js';`,
  `export type { X } from './FILE.js';`,
  `export const load = () => import('./FILE.js');`,
  `export type X = import('./FILE.js').X;`,
])('%s makes a cycle', (code) => {
  expect(lint({ 'a.ts': code.replace('FILE', 'b'), 'b.ts': code.replace('FILE', 'a') })).toEqual([
    '1: This import makes a cycle: a.ts → b.ts → a.ts.',
  ]);
});

test('each import that leads back is reported, with its shortest chain', () => {
  const files = {
    'a.ts': `import './leaf.js';\nimport './b.js';\nimport './c.js';`,
    'b.ts': `import './leaf.js'; import './c.js';`,
    'c.ts': `import './b.js'; import './a.js';`,
    'leaf.ts': '',
  };
  expect(lint(files)).toEqual([
    '2: This import makes a cycle: a.ts → b.ts → c.ts → a.ts.',
    '3: This import makes a cycle: a.ts → c.ts → a.ts.',
  ]);
});

test('a comment, a package, a missing file and a cycle among other files are not reported', () => {
  const files = {
    'a.ts': `import 'zod'; import './missing.js'; import './b.js'; import './c.js';`,
    'b.ts': `import './c.js'; // import './a.js';`,
    'c.ts': `import './b.js';`,
  };
  expect(lint(files)).toEqual([]);
});

test('a file that changes is read again', () => {
  const folder = testFolder();
  expect(lint({ 'a.ts': `import './b.js';`, 'b.ts': `import './a.js';` }, folder)).toHaveLength(1);
  writeFileSync(join(folder, 'b.ts'), '');
  utimesSync(join(folder, 'b.ts'), 1, 1);
  expect(lint({ 'a.ts': `import './b.js';` }, folder)).toEqual([]);
});
