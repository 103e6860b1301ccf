// Builds dist/. Modules are joined into a few chunks, since loading them one by one is most of an idle run.
// What is imported lazily stays lazy.
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { build } from 'rolldown';

/** The packages of many files that every run loads. MongoDB's driver stays outside, for its optional add-ons. */
const JOINED = [
  '@clickhouse/client',
  '@exodus/bytes/encoding.js',
  'commander',
  'luxon',
  'p-limit',
  'pino',
  'yaml',
  'zod',
];

/** The folders of which every run loads most files. Each would otherwise be split into many small chunks. */
const SHARED_CHUNKS = [
  { name: 'plugin-api', test: /src\/plugin\/(?!index)/ },
  { name: 'state', test: /src\/state\// },
  { name: 'task', test: /src\/engine\/(runtime|task)\// },
];

/** Keeps a package's JSON, such as the tables of the Asian encodings, as text. Node then parses it only if it is used. */
const jsonAsText = {
  name: 'json-as-text',
  load: {
    filter: { id: /node_modules.*\.json$/ },
    handler(file) {
      const text = JSON.stringify(JSON.parse(readFileSync(file, 'utf8')));
      return { code: `module.exports = JSON.parse(${JSON.stringify(text)});`, moduleType: 'js' };
    },
  },
};

const packageFolder = (path = '') => /^.*node_modules[/\\](@[^/\\]+[/\\])?[^/\\]+/.exec(path)?.[0];
const external = (id, importer) =>
  !id.startsWith('.') && !isAbsolute(id) && !JOINED.includes(id) && !packageFolder(importer);

function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [
    `${name} ${version} (${license})`,
    ...files.map((file) => readFileSync(join(folder, file), 'utf8')),
  ].join('\n\n');
}

rmSync('dist', { recursive: true, force: true });

const { output } = await build({
  // All chunks share one folder, so `worker.js`, `runner-main.js` and `page/` are beside whichever asks for them.
  input: {
    cli: 'src/cli/main.ts',
    program: 'src/cli/program.ts',
    index: 'src/index.ts',
    plugin: 'src/plugin/index.ts',
    'resolve-hook': 'src/job/plugins/resolve-hook.ts',
    worker: 'src/engine/executors/threads/worker.ts',
    'runner-main': 'src/schedule/runner-main.ts',
  },
  platform: 'node',
  external,
  plugins: [jsonAsText],
  output: { dir: 'dist', codeSplitting: { groups: SHARED_CHUNKS } },
});
chmodSync('dist/cli.js', 0o755);
const joined = new Set(
  output.flatMap(({ moduleIds = [] }) => moduleIds.flatMap((id) => packageFolder(id) ?? [])),
);
writeFileSync('dist/LICENSES.txt', [...joined].sort().map(licenceOf).join('\n\n\n'));

// Apart, since Temporal's sandbox takes none of Node's modules, which a shared chunk might import.
await build({
  input: { 'temporal-workflow': 'src/temporal/worker/workflow.ts' },
  external,
  output: { dir: 'dist' },
});

await build({ input: 'src/web/page/main.ts', output: { dir: 'dist/page' } });
cpSync('src/web/page', 'dist/page', { recursive: true, filter: (path) => !/\.(ts|json)$/.test(path) });
