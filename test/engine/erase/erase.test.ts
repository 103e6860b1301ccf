// `sync erase` removes a document's values from the table, its disk and the state.
import { Long, ObjectId } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { waitFor } from '../../../scripts/wait-for.js';
import { scenario } from '../../support/index.js';
import { at, range, type Scenario, seed, succeed } from '../../support/steps.js';
import {
  address,
  addresses,
  copied,
  emails,
  erase,
  erased,
  expectCalm,
  makeOlder,
  mutationsOf,
  people,
  placesOfAny,
  refused,
  remove,
  searchable,
  update,
} from './steps.js';

const TABLE = '_tidemark_orders';

/** Saves the stored rows of a document, and gives the function that inserts them again as a late insert would. */
async function holdInsert(s: Scenario, id: number) {
  await s.sql(`CREATE TABLE late ENGINE = Memory AS SELECT * FROM ${TABLE} WHERE _id = ${id}`);
  return () => s.sql(`INSERT INTO ${TABLE} SELECT * FROM late`);
}

test('every state of a deleted document leaves the disk, and the other documents stay', async () => {
  const s = await scenario();
  const [ann, bob] = [new ObjectId(), new ObjectId()];
  const job = await copied(s, people([ann, bob]));
  await update(s, ann, { email: address('moved') });
  await succeed(s, job);
  await remove(s, ann);
  expect(await placesOfAny(s, 1)).toEqual([TABLE]);

  const { status, stdout } = await s.cli(['erase', job, '--id', ann.toHexString()]);
  expect(status).toBe(0);
  expect(stdout).toContain('orders: erased 1 document');
  expect(stdout).toMatch(/tombstones +in \S+orders keep _id, so that a late insert stays hidden/);
  expect(stdout).toMatch(/not reached +backups and exports/);
  expect(await placesOfAny(s, 1)).toEqual([]);
  expect(await placesOfAny(s, 'moved')).toEqual([]);
  expect(await placesOfAny(s, 2)).toEqual([TABLE]);
  expect(await emails(s)).toEqual([address(2)]);
  await expectCalm(s, job);

  expect(await erased(s, job, '--id', ann.toHexString())).toMatchObject({ notFound: [ann.toHexString()] });
  expect(await mutationsOf(s)).toBe(1);
  expect((await s.sql(`SHOW CREATE ${TABLE}`))[0].statement).not.toContain('old_parts_lifetime');
});

test('one document that the job would copy again holds back the whole erasure', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, 2, 3]));
  await remove(s, 1);

  const error = await refused(s, job, '--id', '1', '--id', '2');
  expect(error).toContain('would copy 1 document of orders again: 2.');
  expect(error).toContain('--past');
  expect(await emails(s)).toHaveLength(3);
});

test.each([
  ['is marked as deleted', { deletes: { field: 'isGone' } }],
  ["has left the reader's filter", { reader: { filter: { isGone: false } } }],
  ['is dropped by a step', { transform: [{ use: 'filter', where: { isGone: false } }] }],
])('a document that %s can be erased, and a full copy does not bring it back', async (_, settings) => {
  const s = await scenario();
  const job = await copied(
    s,
    people([1, 2, 3], () => ({ isGone: false })),
    settings,
  );
  await update(s, 1, { isGone: true });

  await erased(s, job, '--id', '1');
  await succeed(s, job, '--full');
  expect(await placesOfAny(s, 1)).toEqual([]);
  await expectCalm(s, job);
});

test('a kept row is erased, and a document that is created again unchanged is copied again', async () => {
  const s = await scenario();
  const documents = people([Long.fromInt(1), Long.fromInt(2)], () => ({ updateDate: at(0) }));
  const job = await copied(s, documents, { deletes: { hard: 'keep' }, audit: false });
  await remove(s, 2);
  await erased(s, job, '--id', '2');
  expect(await placesOfAny(s, 2)).toEqual([]);

  await s.orders.insertOne(documents[1]!);
  expect(await succeed(s, job)).toMatchObject({ written: 1, unchanged: 1 });
  expect(await emails(s)).toEqual(addresses(1, 2));
});

test('a job that has no table is refused, and creates none', async () => {
  const s = await scenario();
  await seed(s, people([2]));

  expect(await refused(s, s.job(), '--id', '1')).toContain('has no table yet');
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a stream that the job no longer reads is named', async () => {
  const s = await scenario();
  await seed(s, people([5]), 'guests');
  await copied(s, people([1]), { reader: { collections: ['orders', 'guests'] } });
  await remove(s, 1);

  const { notReached } = await erased(
    s,
    s.job({ reader: { collections: ['orders'] }, writer: searchable() }),
    '--id',
    '1',
  );
  expect(notReached).toContain('the table and the rejects of guests, which the job no longer reads');
});

test('--dry-run changes nothing', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, 2]));
  await remove(s, 1);

  expect(await erased(s, job, '--id', '1', '--id', '9', '--dry-run')).toMatchObject({
    streams: [{ documents: 1, tables: [] }],
    notFound: ['9'],
  });
  expect(await emails(s, TABLE)).toHaveLength(2);
});

test('thousands of keys take one mutation, and may be all that the table has', async () => {
  const s = await scenario();
  const keys = range(3000, 1);
  const job = await copied(s, people(keys));
  await s.orders.deleteMany({});

  const { streams } = await erased(s, job, ...keys.flatMap((key) => ['--id', String(key)]));
  expect(streams).toMatchObject([{ documents: 3000, tables: [{ rows: 3000 }] }]);
  expect(await mutationsOf(s)).toBe(1);
  expect(await placesOfAny(s, 1, 2, 3)).toEqual([]);
  await expectCalm(s, job);
});

test.each([[[]], [['--past']]])(
  'a reject leaves the state file, its free pages and its log: %j',
  async (flags) => {
    const s = await scenario();
    const documents = people([1, 2, 3], (index) => ({ age: index === 2 ? 30 : 'unknown' }));
    const job = await copied(s, documents, {
      writer: { overrides: { age: 'UInt8' } },
      errorLimit: { records: 5 },
    });
    await s.cli(['rejects', 'dismiss', job, '1']);
    await (flags.length > 0 ? update(s, 1, { email: 'nobody', age: 0 }) : remove(s, 1));
    expect(await placesOfAny(s, 1)).toEqual(['state']);

    expect((await erased(s, job, '--id', '1', ...flags)).streams).toMatchObject([
      { documents: 1, rejects: 1 },
    ]);
    expect(await placesOfAny(s, 1)).toEqual([]);
    expect((await s.cli(['rejects', 'list', job, '--all', '--json'])).json.rejects).toMatchObject([
      { key: { _id: 2 } },
    ]);
    expect(await s.sql("SELECT value FROM _tidemark WHERE kind = 'rejects'")).toHaveLength(1);
  },
);

describe('a late insert', () => {
  test('stays hidden, and a second erasure takes it off the disk', async () => {
    const s = await scenario();
    const job = await copied(s, people([1, 2]));
    const insertLate = await holdInsert(s, 1);
    await remove(s, 1);
    await erased(s, job, '--id', '1');
    await insertLate();

    expect(await emails(s)).toEqual([address(2)]);
    await erased(s, job, '--id', '1');
    expect(await placesOfAny(s, 1)).toEqual([]);
  });

  test('stays hidden if it is the first insert of its document', async () => {
    const s = await scenario();
    const job = await copied(s, people([1, 2]));
    await erased(s, job, '--id', '3');
    await s.sql(`INSERT INTO ${TABLE} (_id, email, _version) VALUES (3, '${address(3)}', 1)`);

    expect(await emails(s)).toEqual(addresses(1, 2));
  });

  test('stays hidden in a table that is ordered by other columns, which the tombstone keeps for a day', async () => {
    const s = await scenario();
    const documents = people([1, 2], (index) => ({ city: address(`city ${index + 1}`) }));
    const job = await copied(s, documents, {
      writer: { orderBy: 'city', partitionBy: 'toYYYYMM(updateDate)' },
    });
    const insertLate = await holdInsert(s, 1);
    await remove(s, 1);

    const [{ tombstones }] = (await erased(s, job, '--id', '1')).streams;
    expect(tombstones).toMatchObject([{ key: ['_id'], placing: ['updateDate', 'city'] }]);
    await insertLate();
    expect(await emails(s)).toEqual([address(2)]);

    await makeOlder(s, 2);
    expect(await placesOfAny(s, 'city 1')).toEqual([TABLE]);
    expect((await erased(s, job, '--id', '1')).streams[0].tombstones).toMatchObject([{ placing: [] }]);
    expect(await placesOfAny(s, 'city 1')).toEqual([]);
    await expectCalm(s, job);
  });
});

describe('--past', () => {
  test.each([{}, { orderBy: 'city' }])(
    'keeps only the present state, also before a run has copied it: %j',
    async (writer) => {
      const s = await scenario();
      const job = await copied(
        s,
        people([1, 2], () => ({ city: 'Oslo' })),
        { writer },
      );
      const insertLate = await holdInsert(s, 1);
      await update(s, 1, { email: 'nobody', city: 'nowhere' });

      await erased(s, job, '--id', '1', '--past');
      expect(await placesOfAny(s, 1)).toEqual([]);
      await insertLate();
      expect(await emails(s)).toEqual(['nobody', address(2)].sort());
      await expectCalm(s, job);
    },
  );

  test('is refused for a document that is gone', async () => {
    const s = await scenario();
    const job = await copied(s, people([1, 2]));
    await remove(s, 1);

    expect(await refused(s, job, '--id', '1', '--past')).toContain('Leave out --past');
  });

  test('fails if the present state is rejected, and still erases the earlier ones', async () => {
    const s = await scenario();
    const job = await copied(
      s,
      people([1, 2], () => ({ age: 30 })),
      { writer: { overrides: { age: 'UInt8' } } },
    );
    await update(s, 1, { email: 'nobody', age: 'removed' });

    const { status, json } = await erase(s, job, '--id', '1', '--past');
    expect([status, json.error]).toEqual([1, expect.stringContaining('was rejected, and has no row')]);
    expect(await placesOfAny(s, 1)).toEqual([]);
  });
});

test('an erasure that is killed during its mutation is finished by the next', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, 2]));
  await remove(s, 1);
  await s.sql(`SYSTEM STOP MERGES ${TABLE}`);
  const first = s.start(['erase', job, '--id', '1']);
  await waitFor('the mutation', async () => (await mutationsOf(s)) > 0);
  await first.kill();
  await s.sql(`SYSTEM START MERGES ${TABLE}`);
  await waitFor('its end', async () => !(await emails(s, TABLE)).includes(address(1)));
  expect(await placesOfAny(s, 1)).toEqual([TABLE]);

  await erased(s, job, '--id', '1');
  expect(await placesOfAny(s, 1)).toEqual([]);
  await expectCalm(s, job);
});
