// A job that is edited, or whose state is, between two runs.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import {
  at,
  column,
  dated,
  EAGER,
  ids,
  killAfter,
  range,
  type Scenario,
  seed,
  succeed,
} from '../../support/steps.js';
import { graph, lines, put, source, table } from './graph-steps.js';

const file = (inputs: string[], rest: object = {}) => ({ use: 'file', inputs, path: 'out.jsonl', ...rest });
const archived = (s: Scenario) => lines(s, 'out.jsonl').map(({ _id }) => _id);

/** A full copy of 30 documents to a table and a file, killed after the first ten. */
async function halfCopied() {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(30)));
  const named = (name: string) =>
    graph(
      s,
      {
        shop: source(s, 'orders', { batchSize: 10, incremental: undefined }),
        warehouse: table(s, 'orders', ['shop']),
        [name]: file(['shop'], { mode: 'overwrite' }),
      },
      { state: EAGER },
    );
  await killAfter(s, proxy, named('archive'), 1);
  return { s, named };
}

test('a file writer that is renamed during a copy goes on where it was', async () => {
  const { s, named } = await halfCopied();
  expect(await succeed(s, named('backup'))).toMatchObject({ read: 20 });
  expect(archived(s)).toEqual(range(30));
});

test("a copy that a rollback brings back without its writer's state starts again", async () => {
  const { s, named } = await halfCopied();
  const job = named('archive');
  await s.cli(['state', 'reset', job, '--yes']);
  expect((await s.cli(['state', 'rollback', job])).status).toBe(0);
  const { warnings } = await succeed(s, job);
  expect(archived(s)).toEqual(range(30));
  expect(warnings).toContainEqual(expect.stringContaining('is discarded'));
});

test('a load starts again if a writer has other inputs, and not if nodes are renamed or reordered', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, dated(range(60)));
  const shop = source(s, 'orders', { batchSize: 10 });
  const route = { use: 'route', inputs: ['shop'], routes: { even: { _id: { $mod: [2, 0] } } } };
  const tag = { use: 'set', inputs: ['shop'], fields: { region: 'eu' } };
  const log = { use: 'stdout', inputs: ['tag'], quiet: true };
  const job = (nodes: object) => graph(s, { shop, ...nodes }, { state: EAGER, deletes: { hard: 'keep' } });

  await killAfter(s, proxy, job({ route, warehouse: table(s, 'orders', ['route.even']), tag, log }), 1);
  const same = job({ tag, log, parity: route, warehouse: table(s, 'orders', ['parity.even']) });
  expect((await s.cli(['check', same, '--json'])).stdout).not.toContain('state-identity');

  const warehouse = table(s, 'orders', ['route.even', 'route.otherwise']);
  await succeed(s, job({ route, warehouse, tag, log }), '--allow-resend');
  expect(await ids(s)).toEqual(range(60));
});

test('changed transforms are noticed also as a writer is added, and only on the way to an old writer', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const shop = source(s);
  const tag = { use: 'set', inputs: ['shop'], fields: { region: 'eu' } };
  await succeed(s, graph(s, { shop, warehouse: table(s, 'orders', ['shop']) }));
  const check = async (input: string) => {
    const job = graph(s, { shop, tag, warehouse: table(s, 'orders', [input]), archive: file(['tag']) });
    return (await s.cli(['check', job, '--json'])).json.findings.map(({ rule }) => rule);
  };

  expect(await check('shop')).not.toContain('mapping-changed');
  expect(await check('tag')).toContain('mapping-changed');
});

test('a step that is taken out and put back does not go by what it knew before', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const changed = { use: 'changed', inputs: ['shop'], fields: ['note'] };
  const job = (steps: object, input: string) =>
    graph(s, { shop: source(s), ...steps, warehouse: table(s, 'orders', [input]), archive: file([input]) });
  const touch = (note: string, seconds: number) =>
    s.orders.updateOne({ _id: 1 }, { $set: { note, updateDate: at(seconds) } });

  await succeed(s, job({ changed }, 'changed'));
  await touch('edited', 10_000);
  await succeed(s, job({}, 'shop'));
  await touch('new', 20_000);
  await succeed(s, job({ changed }, 'changed'));
  expect(await column(s, 'note')).toEqual(['new']);
});

test('`changed` forgets a document whose rows a repair deletes from several tables', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  const job = graph(s, {
    shop: source(s),
    changed: { use: 'changed', inputs: ['shop'], fields: ['note'] },
    one: table(s, 'orders', ['changed']),
    other: table(s, 'copy', ['changed']),
  });
  await succeed(s, job);
  await s.orders.deleteOne({ _id: 1 });
  expect((await s.cli(['verify', job, '--repair', '--force', '--json'])).json.repaired).toBe(2);
  // Any run that is not a replay.
  await succeed(s, job);

  await s.orders.insertMany(dated([1], () => at(20_000)));
  await succeed(s, job);
  expect([await ids(s), await ids(s, 'copy')]).toEqual([
    [1, 2],
    [1, 2],
  ]);
});

test('a reject that is corrected and retried is in a file once', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  put(s, 'strict.mjs', "export default (doc) => (doc.note === 'bad' ? undefined : doc);");
  const strict = { use: 'script', inputs: ['shop'], file: 'strict.mjs' };
  const job = graph(s, { shop: source(s), strict, archive: file(['strict']) });
  const touch = (_id: number, note: string, seconds: number) =>
    s.orders.updateOne({ _id }, { $set: { note, updateDate: at(seconds) } });

  // Once while its plan is unfinished, and once after it was tolerated.
  await touch(0, 'bad', 0);
  expect((await s.run(job)).status).toBe(1);
  await touch(0, 'good', 10_000);
  await s.orders.insertMany([{ _id: 3, note: 'bad', updateDate: at(10_000) }]);
  await succeed(s, job, '--error-limit', '1');
  await touch(3, 'good', 20_000);
  expect((await s.cli(['rejects', 'retry', job])).status).toBe(0);
  await succeed(s, job);
  expect(archived(s)).toEqual([1, 2, 0, 3]);
});
