import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, dated, ids, range, seed, succeed } from '../../support/steps.js';
import { NONE, verify } from './steps.js';

test('a soft delete becomes a tombstone, and taking it back brings the row back', async () => {
  const s = await scenario();
  const flags = [false, null, 0, '', 'false', true, 1, at(5), 'Y'];
  await seed(
    s,
    dated(range(10)).map((document, index) => ({
      ...document,
      ...(index < 9 && { meta: { gone: flags[index] } }),
    })),
  );
  const job = s.job({
    deletes: { field: 'meta.gone' },
    reader: { projection: ['note'] },
    writer: { columns: { note: 'String' } },
  });
  expect(await succeed(s, job)).toMatchObject({ written: 10, deleted: 4 });
  expect(await ids(s)).toEqual([0, 1, 2, 3, 4, 9]);

  // In the overlap and under one date, where only the flag tells that it has changed.
  await s.orders.updateOne({ _id: 9 }, { $set: { 'meta.gone': true } });
  expect(await verify(s, job)).toMatchObject({ pending: 1, ...NONE });
  expect(await succeed(s, job)).toMatchObject({ written: 1, deleted: 1 });
  expect(await ids(s)).toEqual(range(5));
  expect(await verify(s, job)).toMatchObject({ compared: 5, pending: 0, ...NONE });

  await s.orders.updateOne({ _id: 9 }, { $unset: { meta: 1 } });
  await succeed(s, job);
  expect(await ids(s)).toEqual([...range(5), 9]);
});

test('`equals` names the values that mean deleted, and a reject beside a delete is the right document', async () => {
  const s = await scenario();
  await seed(
    s,
    ['void', 'open', 'far too long'].map((status, _id) => ({ _id, status, updateDate: at(0) })),
  );
  const job = s.job({
    deletes: { field: 'status', equals: ['void', 9] },
    errorLimit: { records: 1 },
    writer: { columns: { status: 'FixedString(4)' } },
  });

  expect(await succeed(s, job)).toMatchObject({ deleted: 1, rejected: 1 });

  expect(await ids(s)).toEqual([1]);
  expect((await s.cli(['rejects', 'list', job, '--json'])).json.rejects).toMatchObject([{ key: { _id: 2 } }]);
});

test('reconciling carries hard deletes and documents that left the filter, when it is due', async () => {
  const s = await scenario();
  await seed(s, dated(range(8)));
  const every = (reconcile: string) =>
    s.job({ audit: false, deletes: { reconcile }, reader: { filter: { note: 'new' } } });
  await succeed(s, every('1h'));
  await s.orders.deleteOne({ _id: 1 });
  await s.orders.updateOne({ _id: 2 }, { $set: { note: 'old', updateDate: at(99_000) } });

  expect((await succeed(s, every('1h'))).streams[0].reconciled).toBeNull();
  expect((await succeed(s, every('1ms'))).streams[0].reconciled).toEqual({
    compared: 6,
    missing: 0,
    extra: 2,
    repaired: 2,
  });
  expect(await ids(s)).toEqual([0, 3, 4, 5, 6, 7]);
});

test('a document that is deleted and created again byte for byte is visible again', async () => {
  const s = await scenario();
  await seed(s, dated(range(6)));
  const job = s.job({ audit: false, deletes: { reconcile: '1ms' } });
  await succeed(s, job);

  // The first is far behind the watermark, and the second in the overlap.
  await s.orders.deleteMany({ _id: { $in: [0, 5] } });
  await succeed(s, job);
  expect(await ids(s)).toEqual([1, 2, 3, 4]);
  await seed(s, dated([0, 5]));
  await succeed(s, job);

  expect(await ids(s)).toEqual(range(6));
});

test('a source that has lost most of its documents fails the run, and takes no row with it', async () => {
  const s = await scenario();
  await seed(s, dated(range(10)));
  await succeed(s, s.job());
  await s.orders.deleteMany({ _id: { $lt: 3 } });
  await seed(s, dated([10]));

  const { status, json } = await s.run(s.job({ deletes: { reconcile: '1h', maxShare: 0.2 } }));

  expect([status, json.error]).toEqual([1, expect.stringMatching(/3 rows.*20%/)]);
  expect(await ids(s)).toEqual(range(11));
  expect(await succeed(s, s.job({ deletes: { reconcile: '1h' } }))).toMatchObject({ deleted: 3 });
});

test('check finds deletes that cannot work', async () => {
  const s = await scenario();
  await seed(s, dated(range(2)));
  await s.sql('CREATE TABLE orders (_id Int64) ENGINE = Log AS SELECT 7');
  const job = s.job({ deletes: { field: 'gone', reconcile: '1h' }, reader: { filter: { gone: false } } });

  const { findings } = (await s.cli(['check', job, '--json'])).json;

  expect(findings.map(({ level, rule }) => `${level} ${rule}`)).toEqual(
    expect.arrayContaining([
      'fatal deletes-unsupported',
      'fatal deletes-foreign',
      'warning deletes-filtered',
    ]),
  );
});

test('reconciling does not send a document that does not fit, which would block the job', async () => {
  const s = await scenario();
  await seed(s, dated(range(3)));
  const job = s.job({
    audit: false,
    deletes: { reconcile: '1ms' },
    writer: { columns: { note: 'FixedString(4)' } },
  });
  await succeed(s, job);
  await seed(s, [{ _id: 9, note: 'far too long', updateDate: at(0) }]);
  await s.orders.updateOne({ _id: 0 }, { $set: { note: 'far too long' } });

  expect(await succeed(s, job)).toMatchObject({
    rejected: 0,
    streams: [{ reconciled: { missing: 1, repaired: 0 } }],
  });
});
