// Runs the code of docs/plugins.md.
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/paths.js';
import { startCli } from '../support/cli.js';
import { testFolder } from '../support/folder.js';
import { at, printed, range } from '../support/steps.js';

const guide = readFileSync(join(ROOT, 'docs/plugins.md'), 'utf8');
const [reader, job, counter] = [...guide.matchAll(/^```\w+\n([^]*?)^```/gm)].map((block) => block[1]!);

test("the guide's reader has under 60 lines, and with its script copies and counts just what changed", async () => {
  expect(reader!.split('\n').length).toBeLessThan(60);
  const cwd = testFolder();
  mkdirSync(join(cwd, 'inbox'));
  writeFileSync(join(cwd, 'folder-reader.mjs'), reader!);
  writeFileSync(join(cwd, 'count.mjs'), counter!);
  writeFileSync(join(cwd, 'job.yaml'), `${job}transform: [{ use: script, file: count.mjs }]\n`);
  const save = (id: number, seconds: number) => {
    writeFileSync(join(cwd, `inbox/${id}.json`), JSON.stringify({ id }));
    utimesSync(join(cwd, `inbox/${id}.json`), at(seconds), at(seconds));
  };
  const sync = async (...args: string[]) =>
    (await startCli([...args, 'job.yaml', '--json'], { cwd }).done).jsonLines;
  for (const id of range(150)) save(id, id * 600);

  const first = await sync('run');
  expect(first.pop()).toMatchObject({ written: 150, streams: [{ watermark: printed(at(149 * 600)) }] });
  expect(first.map(({ id }) => id).sort((a, b) => a - b)).toEqual(range(150));

  save(7, 149 * 600 - 60);
  save(150, 200 * 600);
  expect(await sync('run')).toMatchObject([{ id: 7 }, { id: 150 }, { read: 3, written: 2, unchanged: 1 }]);
  expect((await sync('state', 'export'))[0].streams[0].areas).toContainEqual({
    node: 'script',
    key: 'total',
    json: '152',
  });
});
