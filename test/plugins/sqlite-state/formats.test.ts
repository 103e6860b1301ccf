// Each fixture was written by the format in its name. Every release must read them, so they are never made anew.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { startCli } from '../../support/cli.js';
import { testFolder } from '../../support/folder.js';

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

function stateFile() {
  const folder = testFolder();
  const file = join(folder, 'sync.db');
  const sync = async (...args: string[]) =>
    (await startCli([...args, '--state', file, '--json'], { cwd: folder }).done).json;
  return { file, sync };
}

/** Of a graph that was stopped in mid-run, with a reject, a stateful script and a file writer. */
const graph = JSON.parse(readFileSync(fixture('export-2.json'), 'utf8'));
const wholeGraph = { streams: graph.streams, shared: graph.shared };

test('a state file of format 3 opens whole, and can be changed', async () => {
  const { file, sync } = stateFile();
  copyFileSync(fixture('state-3.db'), file);

  expect(await sync('state', 'show', 'orders')).toMatchObject({
    warnings: [],
    paused: { reason: 'moving house' },
    lastRun: { status: 'interrupted', written: 31 },
    streams: [{ stream: 'shop/orders', unfinished: { read: 32 }, rejects: { unresolved: 1 } }],
  });
  expect(await sync('state', 'export', 'orders')).toMatchObject(wholeGraph);
  expect(await sync('state', 'reset', 'orders', '--yes')).toMatchObject({ status: 'succeeded' });
});

test('an export of format 2 is imported whole', async () => {
  const { sync } = stateFile();

  await sync('state', 'import', 'orders', fixture('export-2.json'));

  expect(await sync('state', 'export', 'orders')).toMatchObject(wholeGraph);
  expect((await sync('rejects', 'list', 'orders')).rejects).toMatchObject([{ document: {} }]);
});

test.each([null, undefined])(
  'an export whose destinations are %s is refused as damaged',
  async (destinations) => {
    const { file, sync } = stateFile();
    const [stream] = graph.streams;
    const state = { ...stream.state, destinations };
    writeFileSync(`${file}.json`, JSON.stringify({ ...graph, streams: [{ ...stream, state }] }));

    const { error } = await sync('state', 'import', 'orders', `${file}.json`);

    expect(error).toContain('is damaged at streams.0.state.destinations');
  },
);
