import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isSimilar } from '../../../../src/plugin/helpers/field-names.js';
import { scenario } from '../../../support/index.js';
import type { PartialJob } from '../../../support/job-file.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { at, column, range, refusal, type Scenario, seed, succeed } from '../../../support/steps.js';

const createTable = (s: Scenario, columns: string) =>
  s.sql(`CREATE TABLE orders (_id Int64, ${columns}, _version UInt64)
    ENGINE = ReplacingMergeTree(_version) ORDER BY _id`);

const order = (_id: number, fields: object = {}) => ({ _id, updateDate: at(_id * 3600), ...fields });

test.each([
  ['customer_id', 'customerId', true],
  ['address_city', 'address.city', true],
  ['id', '_id', true],
  ['staus', 'status', true],
  ['nmae', 'name', true],
  ['custemer', 'customer', true],
  ['address1', 'address2', false],
  ['address', 'address2', false],
  ['date', 'rate', false],
  ['size.w', 'size.h', false],
  ['createdAt', 'createdBy', false],
])('whether %s is similar to %s', (a, b, expected) => {
  expect([isSimilar(a, b), isSimilar(b, a)]).toEqual([expected, expected]);
});

test.each([
  ['no column', ''],
  ['_extra', ', _extra String'],
])('a column beside a field of nearly its name with %s is refused, and the advice works', async (_, more) => {
  const s = await scenario();
  await createTable(s, `customer_id Int64${more}`);
  await seed(s, [order(1, { customerId: 7 })]);

  expect(await refusal(s, s.job())).toContain('`overrides: { customer_id: { from: customerId } }`');
  await succeed(s, s.job({ writer: { overrides: { customer_id: { from: 'customerId' } } } }));

  expect(await column(s, 'toInt32(customer_id)')).toEqual([7]);
});

test('it is refused when the field first appears in a later run, and when the table has such rows', async () => {
  const s = await scenario();
  await createTable(s, 'customer_id Int64');
  await seed(s, [order(1)]);
  await succeed(s, s.job());
  await seed(s, [order(2, { customerId: 7 })]);

  expect(await refusal(s, s.job())).toMatch(/customerId.*run once with --full/);
  expect((await succeed(s, s.job({ accept: ['field-absent'] }))).accepted).toEqual(['field-absent']);
  expect(await refusal(s, s.job())).toContain('customerId');
});

test('documents with both spellings of a field are refused until a step renames one', async () => {
  const s = await scenario();
  await createTable(s, 'customer_id Int64');
  await seed(s, [order(1, { customer_id: 6 }), order(2, { customerId: 7 })]);

  expect(await refusal(s, s.job())).toContain('`{ use: rename, fields: { customerId: customer_id } }`');
  const job = s.job({ transform: [{ use: 'rename', fields: { customerId: 'customer_id' } }] });
  await succeed(s, job);

  expect(await column(s, 'toInt32(customer_id)')).toEqual([6, 7]);
});

test('a run stops before a document with such a field that no sample has shown', async () => {
  const s = await scenario();
  await createTable(s, 'customer_id Int64');
  await seed(s, [order(0)]);
  await succeed(s, s.job());
  await seed(
    s,
    range(1000, 1).map((id) => order(id, id === 500 ? { customerId: 7 } : {})),
  );

  const { status, json } = await s.run(s.job());

  expect({ status, error: json.error }).toEqual({ status: 1, error: expect.stringContaining('customerId') });
  expect(await s.sql('SELECT _id FROM orders WHERE _id = 500')).toEqual([]);
});

test('a table with fewer or other columns than the documents have fields is not refused', async () => {
  const s = await scenario();
  await createTable(
    s,
    `address2 String, notes String, loaded UInt8, id UUID DEFAULT generateUUIDv4(),
     createdAt DateTime, created_at Date DEFAULT toDate(createdAt)`,
  );
  const fields = { address1: 'a', note: 'b', createdAt: at(0) };
  await seed(s, [order(0, fields)]);
  await s.db.collection<{ _id: number }>('orders').updateOne({ _id: 0 }, { $set: { notes: 'c' } });
  await succeed(s, s.job());
  // The newest documents no longer show that `notes` is a field of its own.
  await seed(
    s,
    range(500, 1).map((id) => order(id, fields)),
  );

  expect(await succeed(s, s.job())).toMatchObject({ written: 500 });
});

test('a misspelt field is refused wherever the job names it', async () => {
  const s = await scenario();
  await seed(s, [order(1, { customerId: 7, address: { city: 'Oslo' } })]);
  const other = { url: undefined, database: undefined };
  const cases: [PartialJob, string][] = [
    [{ writer: { columns: { customer_id: 'Int64' } } }, 'customer_id: { from: customerId, type: "Int64" }'],
    [{ writer: { overrides: { city: { from: 'adress.city' } } } }, 'city: { from: address.city }'],
    [{ transform: [{ use: 'select', fields: ['_id', 'customerID'] }] }, '`customerId` for `customerID`'],
    [{ transform: [{ use: 'rename', fields: { custmerId: 'buyer' } }] }, '`customerId` for `custmerId`'],
    [
      { writer: { ...other, use: 'file', path: join(s.folder, 'out.csv'), columns: ['customer_id'] } },
      '`customerId` for `customer_id`',
    ],
    [
      { writer: { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copy', fields: ['customer_id'] } },
      '`customerId` for `customer_id`',
    ],
  ];

  for (const [job, advice] of cases)
    expect(await refusal(s, s.job({ incremental: null, ...job }))).toContain(advice);
});

test("a misspelt field in the reader's filter, in its projection or in `deletes` is refused", async () => {
  const s = await scenario();
  await seed(s, [order(1, { status: 'paid', isTest: true, deletedAt: at(0) }), order(2, { status: 'paid' })]);
  const cases: [PartialJob, string][] = [
    [{ reader: { filter: { Status: 'paid' } } }, '`status` for `Status`'],
    [{ reader: { filter: { is_test: { $ne: true } } } }, '`isTest` for `is_test`'],
    [
      { reader: { filter: { $or: [{ deleted_at: null }, { status: 'open' }] } } },
      '`deletedAt` for `deleted_at`',
    ],
    [{ reader: { filter: { phase: 'paid' } } }, 'filter matches none'],
    [{ reader: { projection: ['stauts'] } }, '`status` for `stauts`'],
    [{ deletes: { field: 'deleted_at' } }, '`deletedAt` for `deleted_at`'],
  ];
  for (const [job, advice] of cases) expect(await refusal(s, s.job(job))).toContain(advice);

  // A field that no document has yet, in any spelling, is no mistake.
  const reader = { filter: { isTest: { $ne: true }, archived: null }, projection: ['status', 'coupon'] };
  expect(await succeed(s, s.job({ reader, deletes: { field: 'gone' } }))).toMatchObject({ written: 1 });
});

test('the advice for a misspelt filter also removes the rows that it has let through', async () => {
  const s = await scenario();
  await seed(s, [order(1, { status: 'paid' }), order(2, { status: 'void' })]);
  const reader = { filter: { stauts: { $ne: 'void' } } };
  await succeed(s, s.job({ reader, accept: ['field-absent'] }));
  expect(await refusal(s, s.job({ reader }))).toContain('use `sync state reset`, and run once with --full');

  const job = s.job({ reader: { filter: { status: { $ne: 'void' } } } });
  await s.cli(['state', 'reset', job, '--yes']);
  expect(await refusal(s, job)).toMatch(/--full.*accept: \[filter-changed\]/);
  await succeed(s, job, '--full');

  expect(await column(s, 'status')).toEqual(['paid']);
  await succeed(s, job);
});

test('a declared field that no document has is refused only if its column would make values up', async () => {
  const s = await scenario();
  await seed(s, [order(1, { total: 5 })]);

  expect(await refusal(s, s.job({ writer: { columns: { amount: 'Float64' } } }))).toContain('No document');
  await succeed(s, s.job({ writer: { columns: { amount: 'Nullable(Float64)' } } }));
});

test.each(SQL_KINDS)('a %s column beside a field of nearly its name is refused', async (kind) => {
  const [s, copy] = [await scenario(), await sqlDatabase(kind)];
  await copy.sql('CREATE TABLE orders (_id int PRIMARY KEY, customer_id int, city text)');
  await seed(s, [order(1, { customerId: 7, City: 'Oslo' })]);
  const writer = { use: kind, url: copy.url, database: undefined };
  const select = { use: 'select', fields: ['_id', 'customerId', 'City'] };
  const advice = '`{ use: rename, fields: { customerId: customer_id } }`';

  expect(await refusal(s, s.job({ writer }))).toContain(advice);
  expect(await refusal(s, s.job({ writer, transform: [select] }))).toContain(advice);
  expect(await refusal(s, s.job({ writer: { ...writer, columns: ['_id', 'customer_id'] } }))).toContain(
    '`customer_id: customerId`',
  );
  await succeed(s, s.job({ writer, transform: [{ use: 'rename', fields: { customerId: 'customer_id' } }] }));

  expect(await copy.sql('SELECT customer_id, city FROM orders')).toEqual([{ customer_id: 7, city: 'Oslo' }]);
});
