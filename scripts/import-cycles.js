// An ESLint rule that forbids import cycles. It counts type imports and import() too, which the usual plugins skip.
import { readFileSync, statSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';

/** What each file imports. An editor keeps the linter running, so an entry is valid only until its file changes. */
const cache = new Map();

/** The specifier of an import, an export, an import() or an import type. */
function getSpecifier(node) {
  if (ts.isImportTypeNode(node)) return node.argument.literal;
  if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword)
    return node.arguments[0];
  return node.moduleSpecifier;
}

/** The files that `text` imports by a relative path, each with the offset at which that path ends. */
function findImports(file, text) {
  const imports = [];
  function visit(node) {
    const specifier = getSpecifier(node);
    if (specifier?.text?.startsWith('.'))
      imports.push({
        target: resolve(dirname(file), specifier.text.replace(/\.js$/, '.ts')),
        end: specifier.end,
      });
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest));
  return imports;
}

function readImportedFiles(file) {
  const modified = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  if (modified === undefined) return [];
  if (cache.get(file)?.modified !== modified) {
    const files = findImports(file, readFileSync(file, 'utf8')).map(({ target }) => target);
    cache.set(file, { modified, files });
  }
  return cache.get(file).files;
}

/** The shortest chain of imports from `start` to `goal`. The search skips `deadEnds`, and adds to them if it fails. */
function findChain(start, goal, deadEnds) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === goal) return chain;
    if (deadEnds.has(file)) continue;
    for (const next of readImportedFiles(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  for (const file of chains.keys()) deadEnds.add(file);
  return undefined;
}

export const importCycles = {
  meta: { type: 'problem', messages: { cycle: 'This import makes a cycle: {{chain}}.' } },
  create: (context) => ({
    Program() {
      const { filename, sourceCode, cwd } = context;
      const deadEnds = new Set();
      for (const { target, end } of findImports(filename, sourceCode.text)) {
        const files = findChain(target, filename, deadEnds);
        if (!files) continue;
        const chain = [filename, ...files].map((file) => relative(cwd, file)).join(' → ');
        context.report({ loc: sourceCode.getLocFromIndex(end), messageId: 'cycle', data: { chain } });
      }
    },
  }),
};
