import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { allOptions, OPTION_REFERENCE_FILE, optionReferenceText } from '../scripts/option-reference.js';
import { ROOT } from '../scripts/paths.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const PAGES = globSync(['*.md', 'docs/*.md', 'state/*.md'], { cwd: ROOT });

test('docs/options.md is current (`npm run schema` writes it), and says what each option means', async () => {
  expect(readFileSync(OPTION_REFERENCE_FILE, 'utf8')).toBe(await optionReferenceText());
  const silent = (await allOptions()).flatMap(({ title, options }) =>
    options.filter(({ description }) => !description).map(({ name }) => `${title}: ${name}`),
  );
  expect(silent).toEqual([]);
});

test('docs/checks.md names every rule, and no other', () => {
  const source = globSync(['src/**/*.ts', 'plugins/**/*.ts'], { cwd: ROOT }).map(read).join('');
  const rules = new Set([...source.matchAll(/rule: '([a-z-]+)'/g)].map(([, rule]) => rule));
  const named = [...read('docs/checks.md').matchAll(/^\| (`[^|]*)/gm)].flatMap(([, cell]) =>
    cell!.match(/[a-z-]+/g)!,
  );

  expect([...rules].filter((rule) => !named.includes(rule!))).toEqual([]);
  expect(named.filter((rule) => !source.includes(`'${rule}'`))).toEqual([]);
});

test('every link leads to a file and a heading, and the README leads to every page', () => {
  const anchorsOf = (path: string) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const isSound = existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return isSound ? [] : `${page}: ${link}`;
    }),
  );

  expect(broken).toEqual([]);
  expect(
    readdirSync(join(ROOT, 'docs')).filter((page) => !read('README.md').includes(`(docs/${page})`)),
  ).toEqual([]);
});

test('every file and folder that docs/architecture.md names exists', () => {
  const paths = [...read('docs/architecture.md').matchAll(/`([a-z/-]+(?:\/|\.ts))`/g)].map(
    ([, path]) => path!,
  );
  const exists = (path: string) => ['', 'src/engine'].some((base) => existsSync(join(ROOT, base, path)));

  expect(paths).toContain('src/engine/run/plan-runner.ts');
  expect(paths.filter((path) => !exists(path))).toEqual([]);
});
