// An ESLint rule that keeps the layers of the code apart.
import { dirname, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const FOUNDATION = ['src/plugin/', 'src/job/', 'src/state/'];
const CORE = [...FOUNDATION, 'src/engine/', 'src/temporal/'];
const SERVICES = [...CORE, 'src/bundle/', 'src/schedule/', 'src/web/'];
/** The engine's folders. Each may import only itself and those after it. */
const ENGINE = [
  'commands',
  'rebuild',
  'follow',
  'audit',
  'load',
  'erase',
  'verify',
  'scripts',
  'run',
  'plan',
  'executors',
  'inspect',
  'task',
  'runtime',
].map((folder) => `src/engine/${folder}/`);
const PLUGIN_API = 'src/plugin/index.js';

/**
 * Pairs of a place and what it may import, where `*` is one name and `$1` is the name that it matched.
 * The first place that fits a file decides.
 */
const LAYERS = [
  ['src/plugin/', ['src/plugin/']],
  ['src/job/plugins/registry.ts', ['src/plugin/', 'src/job/', 'plugins/catalog.js']],
  ['src/job/', ['src/plugin/', 'src/job/']],
  ['src/state/', ['src/plugin/', 'src/state/']],
  ...ENGINE.map((folder, index) => [folder, [...FOUNDATION, ...ENGINE.slice(index)]]),
  ['src/temporal/', CORE],
  ['src/bundle/', [...CORE, 'src/bundle/']],
  ['src/schedule/', SERVICES],
  ['src/web/page/', ['src/web/page/', 'src/web/api.js']],
  ['src/web/', SERVICES],
  ['src/cli/', ['src/', 'package.json']],
  ['src/index.ts', ['src/']],
  [
    'plugins/catalog.ts',
    [
      PLUGIN_API,
      'plugins/*/index.js',
      'plugins/*/*/index.js',
      'plugins/sql/*/reader.js',
      'plugins/sql/*/writer.js',
      'plugins/transforms/',
    ],
  ],
  ['plugins/*/', [PLUGIN_API, 'plugins/common/', 'plugins/$1/']],
];

const match = (path, place) =>
  new RegExp(`^${place.replaceAll('.', '\\.').replaceAll('*', '([^/]+)')}`).exec(path);
const fromRoot = (path) => relative(ROOT, path).replaceAll(sep, '/');

function allowedFor(file) {
  for (const [place, allowed] of LAYERS) {
    const found = match(file, place);
    if (found) return allowed.map((path) => path.replace('$1', found[1]));
  }
  return [];
}

export const importRules = {
  meta: {
    type: 'problem',
    messages: {
      forbidden: '{{file}} may not import {{target}}. Of our own code it may import: {{allowed}}.',
      eager: 'The catalog must load a plugin with import(), so that only the plugins of a job are loaded.',
    },
  },
  create(context) {
    const file = fromRoot(context.filename);
    const allowed = allowedFor(file);

    function check(node) {
      // Of a template, the fixed start is enough to tell where it leads.
      const specifier = node.source?.value ?? node.source?.quasis?.[0].value.cooked;
      if (!/^(\.|tidemark(\/|$))/.test(specifier ?? '')) return;
      const target = specifier.startsWith('.')
        ? fromRoot(resolve(dirname(context.filename), specifier))
        : specifier;

      if (!allowed.some((place) => match(target, place))) {
        const data = { file, target, allowed: allowed.join(', ') || 'nothing' };
        context.report({ node, messageId: 'forbidden', data });
      } else if (file === 'plugins/catalog.ts' && target.startsWith('plugins/') && loadsAtOnce(node)) {
        context.report({ node, messageId: 'eager' });
      }
    }

    return {
      ImportDeclaration: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
      ImportExpression: check,
      TSImportType: check,
    };
  },
};

function loadsAtOnce(node) {
  return node.type.endsWith('Declaration') && (node.importKind ?? node.exportKind) !== 'type';
}
