import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import { importCycles } from './scripts/import-cycles.js';
import { importRules } from './scripts/import-rules.js';

export default defineConfig(
  globalIgnores(['dist/', '.cache/']),
  {
    extends: [js.configs.recommended, ts.configs.recommended],
    languageOptions: { globals: globals.nodeBuiltin },
  },
  {
    files: ['src/**/*.ts', 'plugins/**/*.ts'],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    plugins: { tidemark: { rules: { imports: importRules, cycles: importCycles } } },
    rules: {
      'tidemark/imports': 'error',
      'tidemark/cycles': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'off',
      '@typescript-eslint/restrict-template-expressions': [
        'error',
        { allowNumber: true, allowAny: false, allowBoolean: false, allowNullish: false, allowRegExp: false },
      ],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/state/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: `CallExpression > MemberExpression[property.name=/^(lock|updateJobValue)$/][object.name!='StateManager']`,
          message:
            'Only src/state/ writes the saved state. Use a StateManager, or a function of job-values.ts.',
        },
      ],
    },
  },
);
