// Rows that were written before a job began to hide a value must not keep it.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { markAsReleased } from '../../../plugins/clickhouse/released-table.js';
import { isAboutState } from '../../../support/clickhouse-proxy.js';
import { faults, scenario, waitFor } from '../../../support/index.js';
import { SQL_KINDS, sqlDatabase } from '../../../support/sql.js';
import { loseState, NO_COPY } from '../../../support/state-copy.js';
import {
  at,
  column,
  EAGER,
  ids,
  killAfter,
  range,
  refusal,
  seed,
  streamOf,
  succeed,
} from '../../../support/steps.js';
import { importEdited } from '../../../state/edited-state.js';
import { copiedInClear, isOnDisk, mask, masked, people, PRIVATE } from './hiding-steps.js';

test.each([
  ['a cursor', {}],
  ['a full copy', { incremental: null }],
  [
    'a table that is ordered by the hidden field',
    { writer: { orderBy: ['email'], partitionBy: 'toYYYYMM(updateDate)' } },
  ],
])(
  'a mask that is added is refused until --full, which removes the old values from disk: %s',
  async (_, options) => {
    const s = await scenario();
    await copiedInClear(s, options);
    const job = s.job({ ...options, ...masked });
    expect(await refusal(s, job)).toMatch(/hidden by the step `mask.*--full/);
    await refusal(s, job, '--adopt-state');
    await succeed(s, job, '--full', '--dry-run');
    expect(await isOnDisk(s, PRIVATE)).toBe(true);

    await succeed(s, job, '--full');

    expect(await isOnDisk(s, PRIVATE)).toBe(false);
    expect(await ids(s)).toEqual([2, 3]);
    expect(JSON.stringify(await s.sql('SHOW CREATE TABLE _tidemark_orders'))).not.toContain(
      'old_parts_lifetime',
    );
    await succeed(s, job);
  },
);

test('nothing stays under a key that is now hashed, in `_extra`, or of a document that is now rejected', async () => {
  const s = await scenario();
  await seed(s, [{ _id: `ann@${PRIVATE}`, n: 1, code: 'abc', updateDate: at(0) }]);
  const writer = { maxColumns: 4 };
  await succeed(s, s.job({ writer }));
  await seed(s, [{ _id: `bob@${PRIVATE}`, code: 'a', card: PRIVATE, updateDate: at(1) }]);
  await succeed(s, s.job({ writer }));
  expect(await column(s, '_extra')).toContainEqual(expect.stringContaining(PRIVATE));

  const transform = [
    { use: 'hash', fields: ['_id', 'card'], secret: 'pepper' },
    { use: 'substring', field: 'code', start: 2, length: 1 },
  ];
  expect(await succeed(s, s.job({ writer, transform, errorLimit: { records: 1 } }), '--full')).toMatchObject({
    rejected: 1,
  });

  expect(await s.sql('SELECT code, length(_id) AS size FROM _tidemark_orders')).toEqual([
    { code: 'c', size: 64 },
  ]);
  expect(await isOnDisk(s, PRIVATE)).toBe(false);
});

test("other jobs' rows stay in a shared table", async () => {
  const s = await scenario();
  await copiedInClear(s, { writer: { source: 'eu' } });
  await succeed(s, s.job({ writer: { source: 'us' } }, 'jobs/us.yaml'));

  await succeed(s, s.job({ writer: { source: 'eu' }, ...masked }), '--full');

  expect(
    await s.sql(
      `SELECT _source, count() AS rows, countIf(email LIKE '%@%') AS clear FROM _tidemark_orders GROUP BY 1 ORDER BY 1`,
    ),
  ).toEqual([
    { _source: 'eu', rows: 2, clear: 0 },
    { _source: 'us', rows: 2, clear: 2 },
  ]);
});

test('the removal stays due through a crash in the load, `state set`, and a crash in the removal', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  const options = { reader: { batchSize: 1 }, state: EAGER };
  await copiedInClear(s, options);
  const job = s.job({ ...options, ...masked });
  const crashAt = async (query: RegExp, ...args: string[]) => {
    let isReached = false;
    proxy.on(
      (request) =>
        !isAboutState(request) && query.test(request.query) && (isReached = true) && faults.neverAnswer,
    );
    const run = s.start(['run', job, ...args]);
    await waitFor(`the query ${query}`, async () => isReached);
    await run.kill();
    proxy.heal();
  };

  await crashAt(/^INSERT/, '--full');
  await s.cli(['state', 'set', job, at(9 * 3600).toISOString()]);
  await crashAt(/DROP PARTITION/);
  await succeed(s, job);

  expect(await ids(s)).toEqual([2, 3]);
  expect(await isOnDisk(s, PRIVATE)).toBe(false);
  expect(JSON.stringify(await s.sql('SHOW CREATE TABLE _tidemark_orders'))).not.toContain(
    'old_parts_lifetime',
  );
});

test('neither an unfinished load nor `state reset` lets a new mask through', async () => {
  const s = await scenario();
  const proxy = await s.proxyClickHouse();
  await seed(s, people(range(4)));
  const options = { reader: { batchSize: 1 }, state: EAGER };
  await killAfter(s, proxy, s.job(options), 2);
  const job = s.job({ ...options, ...masked });
  await refusal(s, job);
  await s.cli(['state', 'reset', job, '--yes']);
  await refusal(s, job);

  await succeed(s, job, '--full');
  expect(await isOnDisk(s, PRIVATE)).toBe(false);
});

test('hiding more is a change, and hiding less or the same is none', async () => {
  const s = await scenario();
  const hash = (secret: string) => ({ transform: [{ use: 'hash', fields: ['email'], secret }] });
  const select = (...fields: string[]) => ({ transform: [{ use: 'select', fields }] });
  const columns = (...names: string[]) => ({
    writer: { columns: Object.fromEntries(names.map((name) => [name, 'String'])) },
  });
  const refused = {
    secret: [hash('first "pepper"'), hash('second "pepper"')],
    options: [{ transform: [mask({ keepLast: 9 })] }, masked],
    projection: [{}, { reader: { projection: { email: 0 } } }],
    inclusion: [{ reader: { projection: ['email', 'note'] } }, { reader: { projection: ['note'] } }],
    select: [select('_id', 'email', 'note'), select('_id', 'note')],
    columns: [columns('email', 'note'), columns('note')],
    key: [{ transform: [{ use: 'hash', fields: ['_id'], secret: 'none' }] }, {}],
  };
  const allowed = {
    same: [hash('first "pepper"'), hash('first "pepper"')],
    optional: [masked, { transform: [mask({ optional: true })] }],
    fewer: [{ transform: [mask({ fields: ['note', 'email'] })] }, masked],
    wider: [select('_id', 'note'), select('_id', 'note', 'email')],
    constant: [masked, { transform: [{ use: 'set', fields: { region: 'eu' } }, mask()] }],
  };
  const all = Object.entries({ ...refused, ...allowed });
  for (const [name] of all) await seed(s, [{ ...people([1])[0], _id: 'a', note: 'n' }], name);
  const jobAt = (stage: number) =>
    s.job({
      reader: { collections: ['*'] },
      streams: Object.fromEntries(all.map(([name, stages]) => [name, stages[stage]])),
    });
  await succeed(s, jobAt(0));

  const { json } = await s.run(jobAt(1));

  for (const name of Object.keys(refused)) expect(streamOf(json, name).error, name).toContain('--full');
  for (const name of Object.keys(allowed)) expect(streamOf(json, name).error, name).toBeNull();
});

test('the state has no plain digest of a secret: the same secret looks different in each state file', async () => {
  const s = await scenario();
  await seed(s, people([1]));
  const destinationFor = async (secret: string, state: string) => {
    const job = s.job({ transform: [{ use: 'hash', fields: ['email'], secret }], state: NO_COPY });
    await s.sql('DROP TABLE IF EXISTS _tidemark_orders');
    await s.start(['run', job, '--state', state]).done;
    return (await s.cli(['state', 'export', job, '--state', state, '--json'])).json.streams[0].state
      .destinations[0];
  };
  const [a, b, other] = [
    await destinationFor('p"q', 'a.db'),
    await destinationFor('p"q', 'b.db'),
    await destinationFor('x"y', 'c.db'),
  ];
  expect(a.hiding.digests[0]).not.toBe(b.hiding.digests[0]);
  expect(a.mapping).toBe(other.mapping);
});

test('state without a record of hiding goes on with `secret: none`, and refuses a step that is new', async () => {
  const s = await scenario();
  await seed(s, people([1]));
  const steps = [
    { use: 'select', fields: ['email', 'updateDate'], keepKey: true },
    { use: 'hash', fields: ['email'], secret: 'none' },
  ];
  const job = s.job({ transform: steps });
  await succeed(s, job);
  await markAsReleased(s.sql, '_tidemark_orders');
  const exported = (await s.cli(['state', 'export', job, '--json'])).json;
  const [destination] = exported.streams[0].state.destinations;
  // The first release saved this for the same steps, written without `keepKey` and `secret`.
  destination.mapping = '77c0066b9effbbe5ef15878d455b7eb4';
  delete destination.hiding;
  await importEdited(s, job, exported);

  await refusal(s, s.job({ transform: [...steps, mask()] }));
  const { streams } = await succeed(s, s.job({ transform: steps }));
  expect(streams).toMatchObject([{ warnings: [], passes: [{ kind: 'incremental' }] }]);
});

test("rows in the user's own table are not removed: it must be emptied first, or the risk accepted", async () => {
  const s = await scenario();
  await s.sql('CREATE TABLE orders (_id Int32, email String) ENGINE = ReplacingMergeTree ORDER BY _id');
  await copiedInClear(s);
  expect(await refusal(s, s.job(masked), '--full')).toMatch(/step `mask.*remove them yourself/);
  expect(await succeed(s, s.job({ ...masked, accept: ['hiding-changed'] }), '--dry-run')).toMatchObject({
    accepted: ['hiding-changed'],
  });

  await s.sql('TRUNCATE orders');
  await succeed(s, s.job(masked), '--full');
  expect(await column(s, "email LIKE '%@%'")).toEqual([0, 0]);
});

test('a file that is appended to must be removed first, and one that is overwritten need not be', async () => {
  const s = await scenario();
  const writer = (mode: string) => ({
    use: 'file',
    path: `${mode}.jsonl`,
    mode,
    url: undefined,
    database: undefined,
  });
  const [append, overwrite] = [
    { writer: writer('append') },
    { name: 'other', incremental: null, writer: writer('overwrite') },
  ];
  await copiedInClear(s, append);
  await succeed(s, s.job(overwrite));
  await succeed(s, s.job({ ...overwrite, ...masked }));

  const job = s.job({ ...append, ...masked });
  expect(await refusal(s, job, '--full')).toMatch(/step `mask.*remove them yourself/);
  rmSync(join(s.folder, 'jobs/append.jsonl'));
  await succeed(s, job, '--full');

  for (const mode of ['append', 'overwrite'])
    expect(readFileSync(join(s.folder, `jobs/${mode}.jsonl`), 'utf8').match(/"email":"\*+"/g)).toHaveLength(
      2,
    );
});

describe('with a lost state', () => {
  const hashed = (secret: string) => ({ transform: [{ use: 'hash', fields: ['email'], secret }] });

  test('a mask that is added is refused until --full, which removes the old values', async () => {
    const s = await scenario();
    await copiedInClear(s);
    await loseState(s);
    const job = s.job(masked);
    expect(await refusal(s, job)).toMatch(/the step `mask.*--full/);

    await succeed(s, job, '--full');

    expect(await ids(s)).toEqual([2, 3]);
    expect(await isOnDisk(s, PRIVATE)).toBe(false);
    await loseState(s);
    await succeed(s, job);
  });

  test('an unchanged job goes on, and a new secret is refused', async () => {
    const s = await scenario();
    await seed(s, people([1, 2]));
    await succeed(s, s.job(hashed('first-secret')));
    await loseState(s);
    await succeed(s, s.job(hashed('first-secret')));
    await loseState(s);

    expect(await refusal(s, s.job(hashed('second-secret')))).toMatch(/hidden by the step `hash.*--full/);
  });

  test('a mask that was removed for a while is refused when it returns', async () => {
    const s = await scenario();
    await seed(s, people([1]));
    await succeed(s, s.job(masked));
    await seed(s, people([2]));
    await succeed(s, s.job());
    await loseState(s);

    expect(await refusal(s, s.job(masked))).toContain('--full');
  });
});

test('hashing a key whose column is a number is refused, and works once the table is dropped', async () => {
  const s = await scenario();
  await copiedInClear(s);
  const job = s.job({ transform: [{ use: 'hash', fields: ['_id'], secret: 'none' }] });
  expect(await refusal(s, job, '--full')).toMatch(
    /cannot store for _id\..* Or, with downtime: Drop \w+\._tidemark_orders/,
  );

  await s.sql('DROP TABLE _tidemark_orders');
  await s.cli(['state', 'reset', job, '--yes']);
  await succeed(s, job);

  expect(await column(s, 'toInt32(length(_id))')).toEqual([64, 64]);
});

describe.each(SQL_KINDS)('%s', (kind) => {
  test('masking a field whose column is a number is refused before any row is removed', async () => {
    const [db, s] = [await sqlDatabase(kind), await scenario()];
    const writer = { use: kind, url: db.url, database: undefined };
    await seed(s, [{ _id: 1, phone: 5550100, updateDate: at(0) }]);
    await succeed(s, s.job({ writer }));
    const job = s.job({ writer, transform: [mask({ fields: ['phone'] })] });
    expect(await refusal(s, job, '--full')).toContain('cannot store for phone');
    expect(await db.sql('SELECT phone FROM orders')).toHaveLength(1);

    await db.sql('DROP TABLE orders');
    await s.cli(['state', 'reset', job, '--yes']);
    await succeed(s, job);

    expect(await db.sql('SELECT phone FROM orders')).toEqual([{ phone: '*******' }]);
  });

  test.each([undefined, 'eu'])(
    '--full removes the old rows of a created table with the label %s',
    async (source) => {
      const [db, s] = [await sqlDatabase(kind), await scenario()];
      const writer = { use: kind, url: db.url, database: undefined, source };
      await copiedInClear(s, { writer });
      if (source) await succeed(s, s.job({ writer: { ...writer, source: 'us' } }, 'jobs/us.yaml'));
      const job = s.job({ writer, ...masked });
      await refusal(s, job);

      await succeed(s, job, '--full');

      const rows = await db.sql('SELECT email FROM orders');
      expect(rows.map(({ email }) => email[0]).sort()).toEqual(['*', '*', ...(source ? ['p', 'p'] : [])]);
    },
  );
});

test("--full removes a label's old documents from a MongoDB collection", async () => {
  const s = await scenario();
  // Under a collation, the range of a label's ids would match nothing.
  await s.db.createCollection('copies', { collation: { locale: 'en' } });
  const writer = { use: 'mongodb', url: '${MONGODB_URL}', collection: 'copies', source: 'eu' };
  await copiedInClear(s, { writer });
  await succeed(s, s.job({ writer: { ...writer, source: 'us' } }, 'jobs/us.yaml'));

  await succeed(s, s.job({ writer, ...masked }), '--full');

  const copies = await s.db.collection('copies').find().sort({ _id: 1 }).toArray();
  expect(copies.map(({ email }) => email[0])).toEqual(['*', '*', 'p', 'p']);
});
