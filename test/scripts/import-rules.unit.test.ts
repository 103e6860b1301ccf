import { ESLint } from 'eslint';
import ts from 'typescript-eslint';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/paths.js';

// The project's own configuration, less the type information that a file which is not on disk cannot have.
const eslint = new ESLint({ cwd: ROOT, overrideConfig: ts.configs.disableTypeChecked });

async function violations(filePath, code, rule = 'tidemark/imports') {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  return messages.filter((message) => message.fatal || message.ruleId === rule);
}

test.each([
  ['src/plugin/a.ts', `import { a } from '../job/a.js';`],
  ['src/state/a.ts', `import type { A } from '../job/a.js';`],
  ['src/job/a.ts', `export * from '../engine/a.js';`],
  ['src/job/a.ts', `export { a } from '../../plugins/catalog.js';`],
  ['src/job/plugins/registry.ts', `import '../../../plugins/mongodb/reader/index.js';`],
  ['src/engine/run/a.ts', `await import('../../../plugins/mongodb/reader/index.js');`],
  ['src/engine/run/a.ts', 'await import(`../../../plugins/${name}/index.js`);'],
  ['src/engine/run/a.ts', `type A = import('../../cli/a.js').A;`],
  ['src/cli/a.ts', `import '../../plugins/sqlite-state/index.js';`],
  ['src/cli/a.ts', `import '../../test/a.js';`],
  ['src/engine/task/a.ts', `import type { A } from '../run/a.js';`],
  ['src/engine/run/a.ts', `await import('../../temporal/index.js');`],
  ['src/engine/run/a.ts', `import '../scripts/a.js';`],
  ['src/unlisted/a.ts', `import '../plugin/index.js';`],
  ['plugins/mongodb/a.ts', `import '../clickhouse/a.js';`],
  ['plugins/mongodb/a.ts', `import '../../src/engine/a.js';`],
  ['plugins/mongodb/a.ts', `import 'tidemark';`],
  ['plugins/mongodb/a.ts', `import '../../src/plugin/batch.js';`],
  ['plugins/mongodb/a.ts', `import type { Reader } from '../../src/plugin/reader.js';`],
  ['plugins/mongodb/deep/a.ts', `await import('../../../src/plugin/helpers/text.js');`],
  ['plugins/common/a.ts', `export * from '../../src/plugin/errors.js';`],
  ['plugins/catalog.ts', `import type { Plugin } from '../src/plugin/plugin.js';`],
  ['plugins/common/a.ts', `import '../mongodb/a.js';`],
  ['plugins/catalog.ts', `import './mongodb/index.js';`],
  ['plugins/catalog.ts', `await import('./mongodb/reader.js');`],
])('%s may not say %s', async (file, code) => {
  expect(await violations(file, code)).toMatchObject([{ ruleId: 'tidemark/imports', severity: 2 }]);
});

test.each([
  ['src/plugin/a.ts', `import 'zod'; import './b.js';`],
  ['src/engine/run/a.ts', `import '../../state/a.js'; import '../../job/a.js';`],
  ['src/job/plugins/registry.ts', `import '../../../plugins/catalog.js';`],
  ['plugins/catalog.ts', `await import('./mongodb/index.js');`],
  ['plugins/mongodb/a.ts', `import './b.js'; import '../common/a.js'; import '../../src/plugin/index.js';`],
])('%s may say %s', async (file, code) => {
  expect(await violations(file, code)).toEqual([]);
});

test('the project forbids import cycles', async () => {
  const code = `import type { Json } from './index.js';`;
  expect(await violations('src/plugin/errors.ts', code, 'tidemark/cycles')).toMatchObject([{ severity: 2 }]);
});
