// `deletes: { purge: 30d }` erases the documents that were deleted that long ago.
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { range, refusal, type Scenario, seed, succeed } from '../../support/steps.js';
import {
  address,
  addresses,
  copied,
  emails,
  expectCalm,
  makeOlder,
  mutationsOf,
  people,
  placesOfAny,
  remove,
  searchable,
  update,
} from './steps.js';

const TABLE = '_tidemark_orders';
const flagging = (deletes: object = {}, writer: object = {}) => ({
  deletes: { field: 'isGone', ...deletes },
  writer: searchable(writer),
});
const present = (keys: unknown[]) =>
  people(keys, (index) => ({ isGone: false, city: address(`city ${index + 1}`) }));

async function flag(s: Scenario, job: string, ...keys: unknown[]) {
  for (const key of keys) await update(s, key, { isGone: true });
  await succeed(s, job);
}

test.each([{}, { orderBy: 'city', overrides: { city: 'String' } }])(
  'erases those that are due in one batch, and no others: %j',
  async (writer) => {
    const s = await scenario();
    const first = await copied(s, present(range(30, 1)), flagging({}, writer));
    await flag(s, first, ...range(20, 1));
    await makeOlder(s, 20);
    // The first document has come back, and the last one is deleted too late.
    await update(s, 1, { isGone: false });
    await flag(s, first, 30);
    await makeOlder(s, 20);

    for (const key of [2, 30]) expect(await placesOfAny(s, key)).toEqual([TABLE]);

    const job = s.job(flagging({ purge: '30d' }, writer));
    expect(await succeed(s, job)).toMatchObject({ written: 0 });
    for (const key of range(19, 2)) expect(await placesOfAny(s, key, `city ${key}`)).toEqual([]);
    expect(await placesOfAny(s, 30)).toEqual([TABLE]);
    expect(await emails(s)).toHaveLength(10);

    await expectCalm(s, job);
    // A run that has lost its state finds nothing left to erase.
    await succeed(
      s,
      s.job({ ...flagging({ purge: '30d' }, writer), state: { copy: false } }),
      '--state',
      'other.db',
    );
    expect(await mutationsOf(s)).toBe(writer.orderBy ? 2 : 1);
  },
);

test('tells 1 from "1", and erases a document that the audit has deleted', async () => {
  const s = await scenario();
  const first = await copied(s, present([1, '1', 'a', 'b']));
  await remove(s, '1');
  await s.cli(['verify', first, '--repair']);
  await makeOlder(s, 40);
  expect(await placesOfAny(s, 2)).toEqual([TABLE]);

  await succeed(s, s.job({ deletes: { purge: '30d' }, writer: searchable() }));
  expect(await placesOfAny(s, 2)).toEqual([]);
  expect(await emails(s)).toEqual(addresses(1, 3, 4));
});

test('is not put off by full copies, which renew the tombstone of a flagged document', async () => {
  const s = await scenario();
  const first = await copied(s, present([1, 2]), { ...flagging(), incremental: null });
  await flag(s, first, 1);
  await makeOlder(s, 40);
  expect(await placesOfAny(s, 1)).toEqual([TABLE]);

  await succeed(s, s.job({ ...flagging({ purge: '30d' }), incremental: null }));
  expect(await placesOfAny(s, 1)).toEqual([]);
});

test('clears the reject of a document that is gone', async () => {
  const s = await scenario();
  const rejecting = { writer: { overrides: { age: 'UInt8' } }, errorLimit: { records: 5 } };
  await copied(
    s,
    people([1, 2, 3], (index) => ({ age: index === 2 ? 30 : 'unknown' })),
    rejecting,
  );
  await remove(s, 1);

  await succeed(s, s.job({ ...rejecting, writer: searchable(rejecting.writer), deletes: { purge: '30d' } }));
  expect([await placesOfAny(s, 1), await placesOfAny(s, 2)]).toEqual([[], ['state']]);
});

test('is refused where it could erase nothing', async () => {
  const s = await scenario();
  await seed(s, present([1]));
  expect(await refusal(s, s.job({ deletes: { hard: 'keep', purge: '30d' } }))).toContain(
    'would erase nothing',
  );
  await s.sql('CREATE TABLE orders (_id Int32, email String) ENGINE = ReplacingMergeTree ORDER BY _id');
  expect(await refusal(s, s.job({ deletes: { purge: '30d' } }))).toContain('has no tombstones');
});
