import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { dated, refusal, seed, streamOf, succeed } from '../../../support/steps.js';

const KEYLESS = { transform: [{ use: 'drop', fields: ['_id'] }] };

test('the line that a refusal prints is all that the job needs, and the result lists it', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  const job = s.job({ ...KEYLESS, audit: false });

  const [, line] = /`(accept: .*?)`/.exec(await refusal(s, job))!;
  writeFileSync(job, `${line}\n`, { flag: 'a' });

  expect((await s.cli(['check', job, '--json'])).json).toMatchObject({ findings: [], accepted: ['no-key'] });
  expect((await s.cli(['run', job])).stdout).toMatch(/accepted +no-key/);
  expect(await succeed(s, job)).toMatchObject({ accepted: ['no-key'], warnings: [] });
});

test.each([
  [['no-keys'], /orders.yaml:\d+: `accept.0` is not a rule that can be accepted; did you mean `no-key`\?/],
  [['*'], /is not a rule that can be accepted/],
  [['all'], /is not a rule that can be accepted/],
  [['destination-is-source'], /is not a rule that can be accepted/],
  [true, /`accept` must be a list of rules/],
])('accept: %j is an error', async (accept, message) => {
  const s = await scenario();
  expect(await refusal(s, s.job({ accept }))).toMatch(message);
});

test('one stream can accept what another does not', async () => {
  const s = await scenario();
  for (const name of ['a', 'b']) await seed(s, dated([1]), name);
  const job = s.job({
    ...KEYLESS,
    reader: { collections: ['a', 'b'] },
    streams: { a: { accept: ['no-key'] } },
  });

  const { status, json } = await s.run(job);

  expect(status).toBe(1);
  expect(streamOf(json, 'a')).toMatchObject({ status: 'succeeded', accepted: ['no-key'] });
  expect(streamOf(json, 'b')).toMatchObject({ errorKind: 'refused', accepted: [] });
});

test('a DataX file appends as DataX does, and is told its own spelling once it is incremental', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2]));
  await s.sql('CREATE TABLE orders (id Int64) ENGINE = MergeTree ORDER BY id');
  const job = join(s.folder, 'orders.json');
  const column = [{ name: '_id', type: 'long' }];
  const source = { address: ['${MONGODB_URL}'], dbName: s.database, collectionName: 'orders', column };
  const jdbcUrl = `jdbc:clickhouse://${new URL(s.env.CLICKHOUSE_URL!).host}/${s.database}`;
  const target = { column: ['id'], connection: [{ jdbcUrl, table: ['orders'] }] };
  const content = [
    {
      reader: { name: 'mongodbreader', parameter: source },
      writer: { name: 'clickhousewriter', parameter: target },
    },
  ];
  const write = (setting: object) => writeFileSync(job, JSON.stringify({ job: { setting, content } }));

  write({});
  await succeed(s, job);
  await succeed(s, job);
  expect(await s.sql('SELECT id FROM orders')).toHaveLength(4);

  // The line leaves out what the file accepts by itself, since that must end once it is incremental.
  Object.assign(source, { query: '{ _id: "1" }' });
  write({});
  expect(await refusal(s, job)).toContain('put `"accept": ["filter-type"]` in `job.setting`');
  Object.assign(source, { query: undefined });

  await s.sql('TRUNCATE TABLE orders');
  const incremental = { cursor: 'updateDate' };
  write({ incremental });
  const [, line] = /put `("accept": .*?)` in `job.setting`/.exec(await refusal(s, job))!;
  write({ incremental, ...JSON.parse(`{${line}}`) });
  expect((await succeed(s, job)).written).toBe(2);
});

test('a route that no node takes is refused, but what matches no route may be left', async () => {
  const s = await scenario();
  await seed(s, dated([1, 2, 3]));
  const job = join(s.folder, 'routes.json');
  const write = (inputs: string[]) => {
    const nodes = {
      orders: { use: 'mongodb', url: '${MONGODB_URL}', database: s.database, collection: 'orders' },
      size: { use: 'route', inputs: ['orders'], routes: { one: { _id: 1 }, two: { _id: 2 } } },
      table: { use: 'clickhouse', inputs, url: '${CLICKHOUSE_URL}', database: s.database },
    };
    writeFileSync(job, JSON.stringify({ nodes }));
  };

  write(['size.one']);
  expect(await refusal(s, job)).toMatch(/No node takes size.two.*`"accept": \["output-unused"\]` in the job/);
  write(['size.one', 'size.two']);
  expect(await succeed(s, job)).toMatchObject({ written: 2, filtered: 1, warnings: [] });
});
