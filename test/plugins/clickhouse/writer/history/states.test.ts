import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../../../support/scenario.js';
import { seed, succeed } from '../../../../support/steps.js';
import {
  change,
  historyJob,
  hour,
  order,
  rawStates,
  remove,
  states,
  STORAGE,
  writesHistory,
} from './support.js';

test('A, B, A gives three rows, and sending the documents again adds none', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 2)]);
  const job = historyJob(s);
  await succeed(s, job);
  await s.sql(`SYSTEM STOP MERGES ${STORAGE}`);
  for (const [status, hours] of [
    ['B', 3],
    ['A', 4],
  ] as const) {
    await change(s, 1, { status, updateDate: hour(hours) });
    await succeed(s, job);
  }
  const expected = [
    [1, 'A', 1, 3],
    [1, 'B', 3, 4],
    [1, 'A', 4, null],
    [2, 'A', 2, null],
  ];
  expect(await states(s)).toEqual(expected);

  await succeed(s, job, '--full');
  await s.cli(['state', 'reset', job, '--yes']);
  await succeed(s, job);
  expect(await states(s)).toEqual(expected);
  await s.sql(`SYSTEM START MERGES ${STORAGE}`);
  await s.sql(`OPTIMIZE TABLE ${STORAGE} FINAL`);
  expect(await states(s)).toEqual(expected);
  const asOf = "'2024-01-01 03:30:00'";
  expect(
    await s.sql(
      `SELECT status FROM orders_history WHERE _valid_from <= ${asOf} AND (_valid_to > ${asOf} OR _valid_to IS NULL) ORDER BY _id`,
    ),
  ).toEqual([{ status: 'B' }, { status: 'A' }]);
  expect(Object.keys((await s.sql('SELECT * FROM orders_history'))[0]!)).toEqual([
    '_id',
    'status',
    'updateDate',
    '_extra',
    '_valid_from',
    '_valid_to',
  ]);
});

test('a time in the future, or not after the previous one, gives way to the time of the read', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 5), order(2, 'A', 5), order(3, 'A', 5), { _id: 4, status: 'A' }]);
  const job = historyJob(s, { accept: ['cursor-missing'] });
  await succeed(s, job);
  await change(s, 1, { status: 'B' });
  await change(s, 2, { status: 'B', updateDate: hour(4) });
  await change(s, 3, { status: 'B', updateDate: new Date('2099-01-01') });
  await succeed(s, job, '--full');
  await succeed(s, job, '--full');
  expect(await states(s)).toEqual([
    ...[1, 2, 3].flatMap((id) => [
      [id, 'A', 5, 'read'],
      [id, 'B', 'read', null],
    ]),
    [4, 'A', 'read', null],
  ]);
});

test.each([
  ['seconds', (hours: number) => hour(hours).getTime() / 1000, { unit: 's' }, [1, 2]],
  ['text', (hours: number) => hour(hours).toISOString(), { format: "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'" }, [1, 2]],
  ['a counter', (hours: number) => hours, { unit: 'none' }, ['read', 'read']],
])('a cursor of %s, which a step renames', async (_, stamp, incremental, [first, second]) => {
  const s = await scenario();
  await seed(s, [{ _id: 1, status: 'A', updateDate: stamp(1) }]);
  const job = historyJob(s, {
    incremental,
    transform: [{ use: 'rename', fields: { updateDate: 'changed' } }],
  });
  await succeed(s, job);
  await change(s, 1, { status: 'B', updateDate: stamp(2) });
  await succeed(s, job);
  expect(await states(s)).toEqual([
    [1, 'A', first, second],
    [1, 'B', second, null],
  ]);
});

test('a change stream gives the time of the event, also for a delete, after which the key may come back', async () => {
  const s = await scenario({ mongodb: { replicas: 1 } });
  await seed(s, [order(1, 'A', 1), order(2, 'A', 1)]);
  const job = historyJob(s, { incremental: { cursor: undefined, changeStream: true } });
  await succeed(s, job);
  const events = s.orders.watch();
  await events.tryNext();
  const timeOfNext = async () => ((await events.next()) as unknown as { wallTime: Date }).wallTime.getTime();

  await change(s, 1, { status: 'B' });
  await remove(s, 2);
  const [changed, deleted] = [await timeOfNext(), await timeOfNext()];
  await succeed(s, job);
  await seed(s, [order(2, 'A', 1)]);
  const created = await timeOfNext();
  await events.close();
  await succeed(s, job);
  await succeed(s, job, '--full');
  expect(await rawStates(s)).toMatchObject([
    { id: 1, value: 'A', until: changed },
    { id: 1, value: 'B', since: changed, until: null },
    { id: 2, value: 'A', until: deleted },
    { id: 2, value: 'A', since: created, until: null },
  ]);
});

test('a soft delete ends the state at its cursor value, and a hard one when it is found', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 1), order(3, 'A', 1, { gone: true }), order(4, 'A', 1)]);
  const job = historyJob(s, { deletes: { field: 'gone', equals: true, hard: 'mirror' } });
  await succeed(s, job);
  await change(s, 1, { gone: true, updateDate: hour(2) });
  await remove(s, 2);
  await succeed(s, job);
  expect((await s.cli(['verify', job, '--repair'])).status).toBe(0);
  await succeed(s, job, '--full');
  await change(s, 1, { gone: false, updateDate: hour(3) });
  await succeed(s, job);
  expect(await states(s)).toEqual([
    [1, 'A', 1, 2],
    [1, 'A', 3, null],
    [2, 'A', 1, 'read'],
    [4, 'A', 1, null],
  ]);
});

test('a document that a filter drops has its state ended', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'B', 1)]);
  const job = historyJob(s, { transform: [{ use: 'filter', where: { status: 'A' } }] });
  await succeed(s, job);
  await change(s, 1, { status: 'B', updateDate: hour(2) });
  await succeed(s, job);
  expect(await states(s)).toEqual([[1, 'A', 1, 2]]);
});

test.each([{}, { preSql: ['TRUNCATE TABLE IF EXISTS {table}'] }])(
  'a full copy adds only what has changed: %j',
  async (writer) => {
    const s = await scenario();
    await seed(s, [order(1, 'A', 1), order(2, 'A', 1), order(3, 'A', 1)]);
    const job = historyJob(s, { incremental: null, writer, deletes: { hard: 'mirror' } });
    await succeed(s, job);
    await change(s, 1, { status: 'B', note: 'a new field' });
    await remove(s, 3);
    await succeed(s, job);
    await succeed(s, job);
    expect(await states(s)).toEqual([
      [1, 'A', 'read', 'read'],
      [1, 'B', 'read', null],
      [2, 'A', 'read', null],
      [3, 'A', 'read', 'read'],
    ]);
  },
);

test.each([
  ['a step', { transform: [{ use: 'set', fields: { region: 'north' } }] }],
  ['a column', { writer: { overrides: { region: { type: 'Nullable(String)', from: 'area.name' } } } }],
])('a new mapping by %s adds no state, and hides no change', async (_, edit) => {
  const s = await scenario();
  await seed(
    s,
    [1, 2].map((id) => order(id, 'A', 1, { area: { name: 'north' } })),
  );
  await succeed(s, historyJob(s));
  await change(s, 2, { status: 'B', updateDate: hour(2) });
  await succeed(s, historyJob(s, edit), '--full');
  expect(await states(s, '[status, region]')).toEqual([
    [1, ['A', 'north'], 1, null],
    [2, ['A', null], 1, 2],
    [2, ['B', 'north'], 2, null],
  ]);
});

test('a new secret of a hash adds no state', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1, { email: 'ann@example.com' })]);
  const job = historyJob(s, { transform: [{ use: 'hash', fields: ['email'], secret: '${SALT}' }] });
  for (const salt of ['the first secret', 'the second secret']) {
    s.env.SALT = salt;
    await succeed(s, job, '--full');
  }
  const [{ email }] = await s.sql('SELECT email FROM orders');
  expect(await states(s, 'email')).toEqual([[1, email, 1, null]]);
});

test('nothing in the history depends on a value that the job hides or leaves out', async () => {
  const stored = async (secret: string, hours: number, edit: object) => {
    const s = await scenario();
    await seed(s, [order(1, 'A', hours, { pin: secret })]);
    await succeed(s, historyJob(s, edit));
    return s.sql(
      `SELECT * EXCEPT (_version, _valid_from), _valid_from > now() - 3600 AS isRead FROM ${STORAGE}`,
    );
  };
  const hiding = { transform: [{ use: 'drop', fields: ['pin', 'updateDate'] }] };
  expect(await stored('1234', 1, hiding)).toEqual(await stored('9876', 2, hiding));
  const listing = { writer: { columns: ['status'] } };
  expect(await stored('1234', 1, listing)).toEqual(await stored('9876', 1, listing));
});

test('a repair of the table, and a change of a field that is not stored, add no state', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1), order(2, 'A', 1)]);
  const job = historyJob(s, { writer: { columns: ['status'] } });
  await succeed(s, job);
  await s.sql("ALTER TABLE _tidemark_orders UPDATE status = 'wrong' WHERE 1 SETTINGS mutations_sync = 2");
  expect((await s.cli(['verify', job, '--repair'])).status).toBe(0);
  await change(s, 2, { other: 1, updateDate: hour(2) });
  await succeed(s, job);
  expect(await states(s)).toEqual([
    [1, 'A', 1, null],
    [2, 'A', 1, null],
  ]);
});

test('each row keeps its own time through a script that drops rows', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'skip', 1), order(2, 'A', 2), order(3, 'A', 3)]);
  const file = join(s.folder, 'step.mjs');
  writeFileSync(file, "export default (doc) => (doc.status === 'skip' ? null : doc);");
  await succeed(s, historyJob(s, { transform: [{ use: 'script', file }] }));
  expect(await states(s)).toEqual([
    [2, 'A', 2, null],
    [3, 'A', 3, null],
  ]);
});

test('a dry run creates nothing, and an idle run neither reads nor writes the history', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, [order(1, 'A', 1)]);
  const job = historyJob(s);
  await succeed(s, job, '--dry-run');
  expect(await s.sql('SHOW TABLES')).toEqual([]);

  await succeed(s, job);
  proxy.requests.length = 0;
  await succeed(s, job);
  expect(proxy.requests.filter(({ query }) => query.includes('_history`'))).toEqual([]);

  await change(s, 1, { status: 'B', updateDate: hour(2) });
  await succeed(s, job, '--dry-run');
  expect(proxy.requests.filter(writesHistory)).toEqual([]);
});

test('a new mask leaves no value in clear, also in a state that ends in the same run', async () => {
  const s = await scenario();
  await seed(
    s,
    [1, 2].map((id) => order(id, 'A', 1, { email: 'ann@example.com' })),
  );
  await succeed(s, historyJob(s));
  await change(s, 2, { status: 'B', updateDate: hour(2) });
  await succeed(s, historyJob(s, { transform: [{ use: 'mask', fields: ['email'] }] }), '--full');
  expect(await s.sql(`SELECT 1 FROM ${STORAGE} WHERE email = 'ann@example.com'`)).toEqual([]);
  expect(await states(s)).toEqual([
    [1, 'A', 1, null],
    [2, 'B', 2, null],
  ]);
});

test('in a full copy, a variable that differs on each run hides no change', async () => {
  const s = await scenario();
  await seed(s, [order(1, 'A', 1)]);
  const job = historyJob(s, { incremental: null, transform: [{ use: 'set', fields: { day: '${DAY}' } }] });
  await succeed(s, job, '-p', 'DAY=Monday');
  await change(s, 1, { status: 'B' });
  await succeed(s, job, '-p', 'DAY=Tuesday');
  expect(await states(s)).toEqual([
    [1, 'A', 'read', 'read'],
    [1, 'B', 'read', null],
  ]);
});
