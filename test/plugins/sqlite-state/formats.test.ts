// Each fixture was written by the format in its name. Every release must read them, so they are never made anew.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { startCli } from '../../support/cli.js';
import { testFolder } from '../../support/index.js';

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

/** All that the first formats' fixtures hold, with the destination where it is kept today. */
const streams = JSON.parse(readFileSync(fixture('export-1.json'), 'utf8')).streams.map((stream) => {
  const {
    identity: { destination: endpoint, mapping, ...identity },
    populated,
    ...state
  } = stream.state;
  return { ...stream, state: { ...state, identity, destinations: [{ endpoint, mapping, populated }] } };
});

function stateFile() {
  const folder = testFolder();
  const file = join(folder, 'sync.db');
  const sync = async (...args: string[]) =>
    (await startCli([...args, '--state', file, '--json'], { cwd: folder }).done).json;
  return { file, sync };
}

test('a state file of format 1 opens whole, and can be changed', async () => {
  const { file, sync } = stateFile();
  copyFileSync(fixture('state-1.db'), file);

  expect(await sync('state', 'show', 'orders')).toMatchObject({
    warnings: [],
    lastRun: { status: 'died' },
    streams: [
      {
        watermark: { $date: expect.stringContaining('2026-01-01T03:00:00') },
        unfinished: { kind: 'incremental' },
        rejects: { unresolved: 1 },
      },
    ],
  });
  expect((await sync('state', 'export', 'orders')).streams).toMatchObject(streams);
  expect(await sync('state', 'reset', 'orders', '--yes')).toMatchObject({ status: 'succeeded' });
});

test('an export of format 1 is imported whole', async () => {
  const { sync } = stateFile();

  expect(await sync('state', 'import', 'orders', fixture('export-1.json'))).toMatchObject({
    status: 'succeeded',
  });

  expect((await sync('state', 'export', 'orders')).streams).toMatchObject(streams);
  expect((await sync('rejects', 'list', 'orders')).rejects).toMatchObject([
    { key: { _id: 2 }, field: 'amount', document: { amount: 300 } },
  ]);
});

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
});

test.each([
  { identity: { mapping: 'of an earlier format' }, destinations: null },
  { identity: {}, destinations: undefined },
])('an export whose destinations are $destinations is refused as damaged', async (damage) => {
  const { file, sync } = stateFile();
  const [stream] = graph.streams;
  const state = { ...stream.state, ...damage, identity: { ...stream.state.identity, ...damage.identity } };
  writeFileSync(`${file}.json`, JSON.stringify({ ...graph, streams: [{ ...stream, state }] }));

  const { error } = await sync('state', 'import', 'orders', `${file}.json`);

  expect(error).toContain('is damaged at streams.0.state.destinations');
});
