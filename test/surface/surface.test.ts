// What programs are written against. `npm test -- test/surface -u` writes these snapshots again. A line that changes
// or goes may be a break, which needs an upgrade step in CHANGELOG.md.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { allOptions } from '../../scripts/option-reference.js';
import { ROOT } from '../../scripts/paths.js';
import { buildProgram } from '../../src/cli/program.js';
import { isObject } from '../../src/plugin/helpers/json.js';
import { scenario } from '../support/index.js';
import { at, dated, seed } from '../support/steps.js';
import { ONCE, served, STRICT } from '../web/served.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const matches = (lines: Iterable<string>, file: string) =>
  expect(`${[...lines].join('\n')}\n`).toMatchFileSnapshot(file);

/** Each path to a value in some JSON, with the value's type. */
function shapeOf(value: unknown, path: string): string[] {
  if (Array.isArray(value) && value.length > 0) return value.flatMap((item) => shapeOf(item, `${path}[]`));
  if (!isObject(value) || Object.keys(value).length === 0)
    return [`${path}: ${value === null ? 'null' : Array.isArray(value) ? 'list' : typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => shapeOf(item, `${path}.${key}`));
}

test('the exports of the library and of the plugin API', async () => {
  const api = [...read('src/plugin/index.ts').matchAll(/from '\.\/(.*)\.js'/g)].map(
    ([, name]) => `src/plugin/${name}.ts`,
  );
  const files = [
    'src/index.ts',
    'src/engine/commands/session.ts',
    'src/engine/runtime/context.ts',
    'src/engine/runtime/result.ts',
    'src/plugin/index.ts',
    ...new Set(api),
  ];
  const declared = (file: string) =>
    ts.transpileDeclaration(read(file), { compilerOptions: { removeComments: true } }).outputText;
  const exported = `${read('src/index.ts')}${read('src/plugin/index.ts')}`.match(/^export [^;(]*/gm)!;
  const documented = read('docs/plugins.md').match(/`\w+/g)!;
  const published = new Set(
    [...exported, ...documented, 'CommandOptions', 'Observer'].join(' ').match(/\w+/g),
  );
  // A declaration is recorded if an entry point or the manual names it, or if it is an interface that those are built on.
  const isPublic = (statement: string) => {
    const [, kind, name] =
      /^(?:export )?(?:declare )?(interface|type|class|function|const) (\w+)/.exec(statement) ?? [];
    return (
      name !== undefined && (published.has(name) || (kind === 'interface' && !statement.startsWith('export')))
    );
  };
  const { bin, exports } = JSON.parse(read('package.json'));

  await matches(
    [
      ...[...Object.keys(bin), ...Object.keys(exports)].map((name) => `package: ${name}`),
      ...Object.keys(await import('../../src/index.js'))
        .sort()
        .map((name) => `tidemark: ${name}`),
      ...Object.keys(await import('../../src/plugin/index.js'))
        .sort()
        .map((name) => `tidemark/plugin: ${name}`),
      ...files
        .flatMap((file) =>
          declared(file)
            .split(/\n(?=[a-z])/)
            .filter(isPublic),
        )
        .map((each) => each.trim()),
    ],
    'exports.txt',
  );
});

test('the commands and their flags', async () => {
  const linesOf = (command: Command, path: string): string[] => [
    [
      path,
      ...command.registeredArguments.map(
        (each) =>
          `${each.required ? '<' : '['}${each.name()}${each.variadic ? '...' : ''}${each.required ? '>' : ']'}`,
      ),
    ].join(' '),
    ...command.options.map(({ flags }) => `${path} ${flags}`).sort(),
    ...command.commands.flatMap((each) => linesOf(each, `${path} ${each.name()}`)),
  ];

  await matches(linesOf(buildProgram(), 'sync'), 'commands.txt');
});

test('the keys of a job', async () => {
  const lines = (await allOptions()).flatMap(({ title, options }) =>
    options.map(
      ({ name, type, required, default: fallback }) =>
        `${title}: ${name}: ${type}${required ? ', required' : ''}${fallback === null ? '' : ` = ${JSON.stringify(fallback)}`}`,
    ),
  );

  await matches(lines, 'options.txt');
});

test('the JSON of each command, the routes and the metrics', async () => {
  const s = await scenario();
  await seed(s, [
    { ...dated([1])[0], amount: 1 },
    { ...dated([2])[0], amount: 300 },
  ]);
  const transform = [{ use: 'drop', fields: ['note'] }];
  const job = s.job({ writer: STRICT, transform, errorLimit: { records: 1 }, schedule: ONCE });
  const lines = new Set<string>();
  const record = (name: string, value: unknown) => shapeOf(value, name).forEach((line) => lines.add(line));
  const ask = async (command: string, ...args: string[]) =>
    record(command, (await s.cli([...command.split(' '), ...args, '--json'])).json);

  const web = await served(s);
  record('GET /api/jobs/NAME', await web.until('orders', 'warning'));
  record('GET /api/jobs', await web.api());
  for (const path of ['/', '/healthz', '/metrics']) lines.add(`GET ${path}: ${(await web.ask(path)).status}`);
  const metrics = (await web.ask('/metrics')).body.matchAll(/^# TYPE tidemark_.*|^tidemark_\S*/gm);
  for (const [line] of metrics) lines.add(line.replace(/="[^"]*"/g, ''));
  web.scheduler.signal('SIGTERM');
  await web.scheduler.done;

  await s.orders.insertOne({ _id: 0, amount: 1 });
  await s.orders.insertMany([{ _id: 3, amount: 1, updateDate: at(99_000) }]);
  const readers = ['check', 'plan', 'verify', 'runs', 'state show', 'state history', 'rejects list'];
  await Promise.all([
    ...readers.map((command) => ask(command, job)),
    ask('state export', job, '-o', 'export.json'),
    ask('bundle', job, '-o', 'job.tgz'),
    ask('plugins', 'drop'),
  ]);
  for (const command of ['run', 'rejects dismiss', 'pause', 'resume', 'cancel', 'state rollback'])
    await ask(command, job);
  await ask('run', 'absent.yaml');

  await matches([...lines].sort(), 'output.txt');
});
