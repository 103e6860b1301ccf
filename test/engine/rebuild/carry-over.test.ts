import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, column, ids, range, seed, succeed } from '../../support/steps.js';
import {
  expectMatch,
  loadAndReorder,
  orders,
  rebuild,
  refusedRebuild,
  reordered,
  tableInUse,
  tryRebuild,
} from './steps.js';

const KEEP = { deletes: { hard: 'keep' } };

test('kept rows are carried over into the new types, and the table goes on keeping rows', async () => {
  const s = await scenario();
  await loadAndReorder(s, KEEP);
  await s.orders.deleteMany({ _id: { $in: [2, 3] } });
  const job = s.job(reordered({ ...KEEP, writer: { overrides: { total: 'Decimal(9, 1)' } } }));

  expect((await rebuild(s, job)).tables[0].counts).toMatchObject({ loaded: 8, carried: 2 });

  expect(await column(s, 'toString(total)')).toEqual(range(10).map((id) => `${id}.5`));
  expect((await tableInUse(s)).create_table_query).toContain('"hard":"keep"');
  await succeed(s, job);
  expect(await ids(s)).toEqual(range(10));
});

test('a kept value that the new type cannot hold stops the rebuild, and the old table stays in use', async () => {
  const s = await scenario();
  await loadAndReorder(s, KEEP);
  await s.orders.deleteOne({ _id: 2 });
  await s.orders.updateMany({}, { $set: { total: 7 } });

  const { status, json } = await tryRebuild(s, s.job({ ...KEEP, writer: { overrides: { total: 'Int32' } } }));

  expect(status).toBe(1);
  expect(json.error).toMatch(/1 row of .* would lose a value in total/);
  expect(json.tables[0].outcome).toBe('unchanged');
  expect((await column(s, 'total'))[2]).toBe(2.5);
});

test('a job that mirrors deletes gets no row for a document that is gone, noticed or not', async () => {
  const s = await scenario();
  await seed(s, orders(range(10)));
  await succeed(s, s.job());
  await s.orders.deleteOne({ _id: 1 });
  await s.cli(['verify', s.job(), '--repair']);
  await s.orders.deleteOne({ _id: 2 });
  const job = s.job(reordered());

  await rebuild(s, job);

  expect(await ids(s)).toEqual([0, ...range(7, 3)]);
  await expectMatch(s, job);
});

test('the last good row of a rejected document stays, and so does its reject', async () => {
  const s = await scenario();
  const settings = { errorLimit: { records: 1 }, writer: { overrides: { total: 'Float64' } } };
  await seed(s, orders(range(4)));
  await succeed(s, s.job(settings));
  await s.orders.updateOne({ _id: 1 }, { $set: { total: 'unknown', updateDate: at(10 * 3600) } });
  expect(await succeed(s, s.job(settings))).toMatchObject({ rejected: 1 });
  const job = s.job(reordered({ ...settings, errorLimit: undefined }));

  expect((await rebuild(s, job)).tables[0].counts.carried).toBe(1);

  expect(await column(s, 'total')).toEqual([0.5, 1.5, 2.5, 3.5]);
  expect((await succeed(s, job)).streams[0].unresolvedRejects).toBe(1);
});

test('a document that only the new table rejects stops the rebuild until it is tolerated', async () => {
  const s = await scenario();
  await seed(s, [...orders(range(3)), { _id: 3, total: 1, updateDate: at(0) }]);
  await succeed(s, s.job());
  const job = s.job(reordered());

  const { status, json } = await tryRebuild(s, job);
  const listed = await s.cli(['rejects', 'list', 'orders/rebuild']);
  const tolerated = await tryRebuild(s, job, '--error-limit', '1');

  expect(status).toBe(1);
  expect(json.error).toMatch(/1 document rejected.*orders\/rebuild/s);
  expect(listed.stdout).toContain('status');
  // Its old row has no place in a table whose order needs a status.
  expect(tolerated.json.error).toContain('would lose a value in status');
  await s.orders.updateOne({ _id: 3 }, { $set: { status: 'open' } });
  await rebuild(s, job);
  expect(await column(s, 'status')).toEqual(['open', 'paid', 'open', 'open']);
});

test('a reject that the new type solves is cleared', async () => {
  const s = await scenario();
  await seed(s, [...orders(range(2)), { ...orders([2])[0], total: 1e10 }]);
  await succeed(s, s.job({ errorLimit: { records: 1 }, writer: { overrides: { total: 'Decimal(5, 1)' } } }));
  const job = s.job({ writer: { overrides: { total: 'Decimal(18, 1)' } } });

  await rebuild(s, job);

  expect(await column(s, 'toString(total)')).toEqual(['0.5', '1.5', '10000000000']);
  expect((await succeed(s, job)).streams[0].unresolvedRejects).toBe(0);
});

test('the rows of other streams and jobs in a shared table stay, and those jobs go on', async () => {
  const s = await scenario();
  for (const name of ['east', 'west', 'north']) await seed(s, orders(range(3), name), name);
  const own = { reader: { collections: ['east', 'west'] }, writer: { table: 'facts' } };
  const other = s.job(
    { reader: { collection: 'north' }, writer: { table: 'facts', source: 'north' } },
    'jobs/north.yaml',
  );
  await succeed(s, s.job(own));
  await succeed(s, other);
  const job = s.job(reordered(own));
  const counts = () =>
    s.sql(
      'SELECT status, toInt32(count()) AS rows FROM facts FINAL WHERE NOT _deleted GROUP BY status ORDER BY status',
    );
  const before = await counts();

  expect(await refusedRebuild(s, other)).toContain('only that job can rebuild it');
  expect((await rebuild(s, job)).tables).toMatchObject([
    { streams: ['east', 'west'], counts: { loaded: 6, carried: 3 } },
  ]);

  expect(await counts()).toEqual(before);
  expect(await succeed(s, job)).toMatchObject({ read: 2, warnings: [] });
  expect((await succeed(s, other)).warnings).toEqual([expect.stringContaining('was rebuilt')]);
  expect(await counts()).toEqual(before);
  await expectMatch(s, job);
  await expectMatch(s, other);
});

test('the rows of a stream with a stateful step are carried over, and the step keeps what it knows', async () => {
  const s = await scenario();
  const settings = { transform: [{ use: 'changed', ignore: ['updateDate'] }] };
  const job = await loadAndReorder(s, settings);

  expect((await rebuild(s, job)).tables[0].counts).toMatchObject({ loaded: 0, carried: 10 });

  await s.orders.updateOne({ _id: 1 }, { $set: { updateDate: at(20 * 3600) } });
  await s.orders.updateOne({ _id: 2 }, { $set: { updateDate: at(20 * 3600), status: 'sent' } });
  expect(await succeed(s, job)).toMatchObject({ written: 1 });
  expect((await column(s, 'status')).slice(0, 4)).toEqual(['open', 'paid', 'sent', 'paid']);
  expect(await ids(s)).toEqual(range(10));
});

test('columns, indexes and projections that the user has added are in the new table', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s);
  for (const change of [
    'ADD COLUMN doubled Nullable(Float64) MATERIALIZED total * 2',
    'ADD INDEX by_total total TYPE minmax GRANULARITY 4',
    "MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild'",
    'ADD PROJECTION by_date (SELECT _id, total ORDER BY _synced_at)',
  ])
    await s.sql(`ALTER TABLE _tidemark_orders ${change}`);

  await rebuild(s, job);

  const { name, create_table_query: definition } = await tableInUse(s);
  expect(definition).toMatch(/INDEX by_total .*PROJECTION by_date /);
  expect(await column(s, 'doubled', name)).toEqual(range(10).map((id) => id * 2 + 1));
});

test('values that the user has put into a column of their own refuse the rebuild', async () => {
  const s = await scenario();
  const job = await loadAndReorder(s);
  await s.sql('ALTER TABLE _tidemark_orders ADD COLUMN remark String');
  await s.sql(
    "ALTER TABLE _tidemark_orders UPDATE remark = 'checked' WHERE _id = 1 SETTINGS mutations_sync = 1",
  );

  expect(await refusedRebuild(s, job)).toContain('The column remark');
});
