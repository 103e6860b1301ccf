// What the engine counts on from every writer. A new one in the catalog fails here until it has a place.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writers } from '../../../plugins/catalog.js';
import { waitFor } from '../../../scripts/wait-for.js';
import { scenario } from '../../support/index.js';
import { EAGER, range } from '../../support/steps.js';
import { PLACES } from './places.js';

const NOTE = `naïve "订单" 😀 '); --`;

/** A second writer. It withholds the acknowledgement of the second batch, once, until the test lets it go. */
const GATE = `
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { z } from 'tidemark/plugin';
export default {
  kind: 'writer',
  options: z.object({}),
  create: () => ({
    inspect: async () => ({ endpoint: { address: 'test', name: 'gate' } }),
    open: (_, { run }) => ({
      async write(batch) {
        if (!run.dryRun && batch.row(0).id == 10 && !existsSync('reached')) {
          writeFileSync('reached', '');
          while (!existsSync('go')) await setTimeout(20);
        }
        return {};
      },
    }),
  }),
};`;

describe.each(Object.keys(writers))('the %s writer', (name) => {
  async function setUp() {
    const s = await scenario();
    const place = await PLACES[name]!(s);
    const file = (base: string) => join(s.folder, base);
    const columns = [
      { name: 'id', type: 'int32', sequence: { start: 0 } },
      { name: 'note', value: NOTE },
      { name: 'at', type: 'timestamp', value: '2024-01-01T00:00:00Z' },
    ];
    const write = (nodes: object, rest?: object) => {
      const rows = { use: 'generate', count: 40, key: 'id', columns };
      const tested = { use: name, inputs: ['rows'], ...place.options };
      const job = {
        nodes: { rows, tested, ...nodes },
        channels: 1,
        state: EAGER,
        retry: { delay: '50ms', attempts: 100 },
        ...rest,
      };
      writeFileSync(file('job.json'), JSON.stringify(job));
    };
    writeFileSync(file('gate.mjs'), GATE);
    // The throttle makes batches of ten.
    write({ gate: { use: './gate.mjs', inputs: ['rows'] } }, { speed: { records: 40 } });
    const stored = async (printed = '') => (await place.stored(printed)).toSorted((a, b) => a.id - b.id);
    const reached = () => waitFor('the second batch', () => existsSync(file('reached')));
    return { s, place, file, write, stored, reached };
  }

  test('stores nothing in a dry run, and after a kill each row once, or at least once on standard output', async () => {
    const { s, stored, reached } = await setUp();
    const { findings } = (await s.cli(['check', 'job.json', '--json'])).json;
    expect(findings.filter(({ rule }) => /replay/.test(rule))).toEqual([]);
    const mayDouble = name === 'stdout';
    const dry = await s.cli(['run', 'job.json', '--dry-run']);
    expect([dry.status, await stored(dry.stdout)]).toEqual([0, []]);

    const killed = s.start(['run', 'job.json']);
    await reached();
    if (!mayDouble) await waitFor('its rows', async () => (await stored()).length === 20);
    const { stdout } = await killed.kill();
    const resumed = await s.run('job.json');

    expect(resumed.jsonLines.at(-1)).toMatchObject({
      status: 'succeeded',
      resumed: true,
      read: 30,
      rejected: 0,
    });
    const rows = await stored(stdout + resumed.stdout);
    expect(mayDouble ? [...new Map(rows.map((row) => [row.id, row])).values()] : rows).toMatchObject(
      range(40).map((id) => ({ id, note: NOTE })),
    );
  });

  // The others have no server, and neither keys nor types.
  if (name === 'file' || name === 'stdout') return;

  test('acknowledges nothing during an outage, goes on after it, and deletes by key', async () => {
    const { s, place, file, write, stored, reached } = await setUp();
    const run = s.start(['run', 'job.json', '--json']);
    await reached();
    await waitFor('its rows', async () => (await stored()).length === 20);
    place.proxy!.down();
    writeFileSync(file('go'), '');
    await waitFor('a retry', () => run.output.stderr.includes('Trying again'));
    expect(await stored()).toHaveLength(20);
    place.proxy!.up();
    expect((await run.done).json).toMatchObject({ status: 'succeeded', written: 40, rejected: 0 });

    write({}, { deletes: { field: 'id', equals: [3, 39] } });
    expect((await s.run('job.json')).json).toMatchObject({ status: 'succeeded', deleted: 2 });
    expect((await stored()).map(({ id }) => id)).toEqual(range(39).filter((id) => id !== 3));
  });

  test('rejects the rows that its server refuses, and stores the rest of their batch', async () => {
    const { s, place, write, stored } = await setUp();
    await place.forbid!(7);
    write({}, { errorLimit: { records: 1 } });

    expect((await s.run('job.json')).json).toMatchObject({
      ...{ status: 'succeeded', written: 39, rejected: 1 },
      warnings: expect.arrayContaining([expect.stringContaining('{"id":7}')]),
    });
    expect((await stored()).map(({ id }) => id)).toEqual(range(40).filter((id) => id !== 7));
  });
});
