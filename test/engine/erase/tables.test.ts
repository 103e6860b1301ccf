// The places in ClickHouse where a row's values may stay, and the tables that users make themselves.
import { expect, test } from 'vitest';
import { scenario, waitFor } from '../../support/index.js';
import { at, seed, succeed } from '../../support/steps.js';
import { arrived, sharedReplicaSet } from '../follow/steps.js';
import {
  address,
  copied,
  emails,
  erase,
  erased,
  expectCalm,
  people,
  placesOfAny,
  refused,
  remove,
  searchable,
  update,
} from './steps.js';

const TABLE = '_tidemark_orders';
const replicaSet = sharedReplicaSet();

test('a projection loses the row too', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, 2]));
  await s.sql(`ALTER TABLE ${TABLE} MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild'`);
  await s.sql(`ALTER TABLE ${TABLE} ADD PROJECTION by_email (SELECT _id, email ORDER BY email)`);
  await s.sql(`ALTER TABLE ${TABLE} MATERIALIZE PROJECTION by_email SETTINGS mutations_sync = 1`);
  await remove(s, 1);

  await erased(s, job, '--id', '1');
  expect(await placesOfAny(s, 1)).toEqual([]);
});

test.each([
  ['a merge has replaced', `OPTIMIZE TABLE ${TABLE} FINAL`],
  ['a lightweight DELETE has masked', `DELETE FROM ${TABLE} WHERE _id = 1`],
])('a row that %s leaves the disk', async (_, statement) => {
  const s = await scenario();
  const settings = { min_bytes_for_wide_part: 0 };
  const job = await copied(
    s,
    people([1, 2], () => ({ isGone: false })),
    { deletes: { field: 'isGone' }, writer: { settings } },
  );
  await update(s, 1, { isGone: true });
  await succeed(s, job);
  await s.sql(statement);
  expect(await placesOfAny(s, 1)).toEqual([TABLE]);

  await erased(s, job, '--id', '1');
  expect(await placesOfAny(s, 1)).toEqual([]);
});

test('a detached part fails the command, which names the statement that drops it', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, 2]));
  await s.sql(`CREATE TABLE spare AS ${TABLE}`);
  await s.sql(`ALTER TABLE spare ATTACH PARTITION ALL FROM ${TABLE}`);
  await s.sql(`ALTER TABLE ${TABLE} DETACH PARTITION ALL`);
  await s.sql(`INSERT INTO ${TABLE} SELECT * FROM spare`);
  await s.sql('DROP TABLE spare SYNC');
  await remove(s, 1);

  const { status, json } = await erase(s, job, '--id', '1');
  expect([status, json.error]).toEqual([1, expect.stringContaining('has 1 detached part')]);
  await s.sql(/ALTER TABLE .*;/.exec(json.error)![0]);
  await erased(s, job, '--id', '1');
  expect(await placesOfAny(s, 1)).toEqual([]);
});

test('a table of your own without tombstones may become empty, and its materialized view is named', async () => {
  const s = await scenario();
  await s.sql(`CREATE TABLE orders (_id Int32, email String, updateDate DateTime64(3))
    ENGINE = ReplacingMergeTree ORDER BY _id SETTINGS default_compression_codec = 'NONE'`);
  await s.sql(
    'CREATE MATERIALIZED VIEW latest ENGINE = ReplacingMergeTree ORDER BY _id AS SELECT _id, updateDate FROM orders',
  );
  await seed(s, people([1]));
  const job = s.job();
  await succeed(s, job);
  expect(await refused(s, job, '--id', '1', '--past')).toContain('no versions');
  await remove(s, 1);

  const { notReached } = await erased(s, job, '--id', '1');
  expect(notReached).toContain(`the materialized view ${s.database}.latest`);
  expect(notReached).toContainEqual(expect.stringContaining('gets no tombstone'));
  expect(await placesOfAny(s, 1)).toEqual([]);
  await expectCalm(s, job);
});

test('a user without the grants is refused, and can erase with those that the message names', async () => {
  const grants = [
    'SELECT, INSERT, CREATE TABLE, CREATE VIEW, DROP VIEW ON *.*',
    'TABLE ENGINE ON ReplacingMergeTree',
  ];
  const users = {
    loader: { password: 'pass', grants },
    eraser: {
      password: 'pass',
      grants: [...grants, 'ALTER DELETE, ALTER SETTINGS ON shop._tidemark_orders'],
    },
  };
  const s = await scenario({ clickhouse: { users } });
  await s.sql('CREATE DATABASE shop');
  const as = (username: string) => ({ writer: { database: 'shop', username, password: 'pass' } });
  const job = await copied(s, people([1, 2]), as('loader'));
  await remove(s, 1);

  expect((await refused(s, job, '--id', '1')).match(/GRANT .*? TO/g)).toEqual([
    'GRANT ALTER DELETE ON `shop`.`_tidemark_orders` TO',
    'GRANT ALTER SETTINGS ON `shop`.`_tidemark_orders` TO',
  ]);
  expect(await emails(s, 'shop.orders')).toHaveLength(2);
  const { notReached } = await erased(s, s.job(as('eraser')), '--id', '1');
  expect(notReached).toContainEqual(expect.stringContaining('replaced rows of shop._tidemark'));
  expect(await emails(s, `shop.${TABLE}`)).not.toContain(address(1));
});

test('a follower gives up its lock for an erasure, and goes on', async () => {
  const s = await replicaSet();
  await s.orders.insertMany(people([1, 2]));
  const job = s.changes({ incremental: { followDelay: '50ms' }, writer: searchable() });
  const follower = s.start(['run', job, '--follow']);
  await waitFor('the follower', () => follower.output.stderr.includes('Following'));
  await remove(s, 1);

  await erased(s, job, '--id', '1');
  expect(await placesOfAny(s, 1)).toEqual([]);
  await s.orders.insertOne({ _id: 3 as never, updateDate: at(0) });
  await arrived(s, [2, 3]);
});
