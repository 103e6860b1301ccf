// The tables of a rebuild hold the same values as the table in use.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { refusal, type Scenario, succeed } from '../../support/steps.js';
import { rebuild, startHeld, tables } from '../rebuild/steps.js';
import {
  address,
  copied,
  emails,
  erase,
  erased,
  expectCalm,
  makeOlder,
  people,
  placesOfAny,
  remove,
  searchable,
  update,
} from './steps.js';

const [OLD, NEW] = ['_tidemark_orders', '_tidemark2_orders'];

/** The same job with a key of another type, which takes a rebuild. */
const retyped = (s: Scenario, settings: object = {}) =>
  s.job({ ...settings, writer: searchable({ overrides: { _id: 'String' } }) });

/** Leaves an unfinished rebuild, whose table has all rows. */
async function abandonRebuild(
  s: Scenario,
  proxy: Awaited<ReturnType<Scenario['proxyClickHouse']>>,
  job: string,
) {
  const held = await startHeld(s, proxy, job);
  await held.kill();
  held.release();
  await s.sql(`INSERT INTO ${NEW} (_id, email, _version) SELECT _id, email, _version FROM ${OLD}`);
}

test('a kept table with another key type loses the rows, and an undo does not bring them back', async () => {
  const s = await scenario();
  await copied(s, people([1, 2, 3]));
  const job = retyped(s);
  await rebuild(s, job);
  await remove(s, 1);
  await update(s, 2, { email: 'nobody' });
  expect(await placesOfAny(s, 1)).toEqual([NEW, OLD]);

  const { streams } = await erased(s, job, '--id', '1');
  expect(streams[0].tables).toMatchObject([
    { role: 'table', rows: 1 },
    { role: 'kept', rows: 1 },
  ]);
  await erased(s, job, '--id', '2', '--past');
  expect(await placesOfAny(s, 1, 2)).toEqual([]);

  const former = s.job({ writer: searchable() });
  await rebuild(s, former, '--undo');
  expect(await emails(s)).toEqual(['nobody', address(3)].sort());
  await expectCalm(s, former);
});

test('a running rebuild makes an erasure busy, and an unfinished one is dropped and starts again', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await copied(s, people([1, 2]));
  const job = retyped(s);
  const held = await startHeld(s, proxy, job);
  await remove(s, 1);
  expect(await erase(s, job, '--id', '1')).toMatchObject({ status: 3 });
  await held.kill();
  await abandonRebuild(s, proxy, job);

  await erased(s, job, '--id', '1');
  expect(await tables(s)).toEqual([OLD, 'orders']);
  expect(await placesOfAny(s, 1)).toEqual([]);
  await rebuild(s, job);
  expect(await emails(s)).toEqual([address(2)]);
});

test('the clean-up after a new mask reaches a kept table, kept rows, and the reject of a document that is gone', async () => {
  const s = await scenario();
  const settings = { deletes: { hard: 'keep' }, errorLimit: { records: 1 } };
  const writer = searchable({ overrides: { age: 'UInt8' } });
  await copied(
    s,
    people([1, 2, 3], (index) => ({ age: index === 2 ? 'unknown' : 30 })),
    { ...settings, writer },
  );
  await remove(s, 1, 3);
  const reordered = { ...settings, writer: { ...writer, orderBy: 'age' } };
  await rebuild(s, s.job(reordered));
  const job = s.job({ ...reordered, transform: [{ use: 'mask', fields: ['email'] }] });
  expect(await placesOfAny(s, 1, 2, 3)).toEqual([NEW, OLD, 'state']);

  expect(await refusal(s, job)).toContain('the tables that rebuilds have kept');
  await succeed(s, job, '--full');
  expect(await placesOfAny(s, 1, 2, 3)).toEqual([]);
  await expectCalm(s, job);
});

test('the clean-up after a new mask drops an unfinished rebuild', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await copied(s, people([1, 2]));
  await abandonRebuild(s, proxy, retyped(s));

  await succeed(
    s,
    s.job({ writer: searchable(), transform: [{ use: 'mask', fields: ['email'] }] }),
    '--full',
  );
  expect(await placesOfAny(s, 1, 2, 3)).toEqual([]);
});

test('`deletes.purge` waits for an unfinished rebuild, and then reaches the kept table', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const settings = { deletes: { field: 'isGone' } };
  const first = await copied(
    s,
    people([1, 2], () => ({ isGone: false })),
    settings,
  );
  await update(s, 1, { isGone: true });
  await succeed(s, first);
  await makeOlder(s, 40);
  const job = retyped(s, { deletes: { field: 'isGone', purge: '30d' } });
  const held = await startHeld(s, proxy, job);
  expect((await succeed(s, job)).warnings).toContainEqual(expect.stringContaining('`deletes.purge` waits'));
  held.release();
  expect(await held.done).toMatchObject({ status: 0 });
  await makeOlder(s, 40, NEW);
  expect(await placesOfAny(s, 1)).toEqual([OLD]);

  await succeed(s, job);
  expect(await placesOfAny(s, 1)).toEqual([]);
});
