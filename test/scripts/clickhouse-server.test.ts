import { expect, test } from 'vitest';
import { clickhouseSql, CLUSTER, forThisTest, scenario, startClickHouseCluster } from '../support/index.js';

test('a killed server comes back on its port with its data', async () => {
  const t = await scenario({ clickhouse: {} });
  await t.sql('CREATE TABLE numbers (n Int64) ENGINE = MergeTree ORDER BY n');
  await t.sql('INSERT INTO numbers VALUES (1), (9007199254740993)');

  await t.clickhouseServer.kill();
  await expect(t.sql('SELECT 1')).rejects.toThrow('ECONNREFUSED');
  await t.clickhouseServer.restart();

  expect(await t.sql('SELECT n FROM numbers ORDER BY n')).toEqual([{ n: 1 }, { n: '9007199254740993' }]);
});

test('a server takes users, their grants and a time zone', async () => {
  const users = { app: { password: 'a<b&c', grants: ['SELECT ON default.*'] } };
  const t = await scenario({ clickhouse: { users, timezone: 'Asia/Shanghai' } });
  const as = (password) =>
    clickhouseSql(t.clickhouseServer.url.replace('//', `//app:${encodeURIComponent(password)}@`));

  expect(await as('a<b&c')('SELECT timezone() AS zone')).toEqual([{ zone: 'Asia/Shanghai' }]);
  await expect(as('a<b&c')('CREATE DATABASE other')).rejects.toMatchObject({ code: '497' });
  await expect(as('wrong')('SELECT 1')).rejects.toMatchObject({ code: '516' });
});

test('a Distributed table spreads rows over a cluster', async () => {
  const shards = (await startClickHouseCluster()).map((server) => clickhouseSql(forThisTest(server).url));
  for (const sql of shards) await sql('CREATE TABLE part (n UInt8) ENGINE = MergeTree ORDER BY n');
  await shards[0](`CREATE TABLE whole AS part ENGINE = Distributed(${CLUSTER}, default, part, n)`);

  await shards[0]('INSERT INTO whole SETTINGS distributed_foreground_insert = 1 VALUES (0), (1)');

  expect(await Promise.all(shards.map((sql) => sql('SELECT n FROM part')))).toEqual([[{ n: 0 }], [{ n: 1 }]]);
});
