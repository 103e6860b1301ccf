import { expect, test } from 'vitest';
import { direct } from '../../direct.js';
import { scenario } from '../../../../support/index.js';
import { dated, refusal, seed, succeed } from '../../../../support/steps.js';

const CREATED = {
  orderBy: ['note'],
  partitionBy: 'toYear(updateDate)',
  ttl: 'updateDate + INTERVAL 70 YEAR',
};

async function created() {
  const s = await scenario();
  await seed(s, dated([1]));
  await succeed(s, s.job({ writer: CREATED }));
  return s;
}

test('an option that only a new table can have is refused when it is changed or removed', async () => {
  const s = await created();
  const changed = {
    orderBy: ['updateDate'],
    partitionBy: 'toYYYYMM(updateDate)',
    engine: 'ReplacingMergeTree(_version)',
    settings: { index_granularity: 64 },
  };

  const message = await refusal(s, s.job({ writer: { ...CREATED, ...changed } }));
  for (const option of Object.keys(changed))
    expect(message).toMatch(new RegExp(`writer.${option}.*sync rebuild`));
  expect((await refusal(s, s.job())).match(/writer\.\w+` is not set/g)).toHaveLength(3);
});

test('a changed TTL or setting is refused with the statement that applies it', async () => {
  const s = await created();
  const job = s.job({
    writer: { ...CREATED, ttl: 'updateDate + INTERVAL 60 YEAR', settings: { ttl_only_drop_parts: true } },
  });

  for (const [statement] of (await refusal(s, job)).matchAll(/ALTER TABLE [^;]+/g)) await s.sql(statement);

  await succeed(s, job);
});

test.each([
  { orderBy: '(LOWER(shop), YEAR(made), _id)' },
  { orderBy: ['_id', 'shop'], source: 'eu' },
  { orderBy: ['"shop"', 'SUBSTR(shop,1,2)', '-n', 'n::String'] },
  { partitionBy: '( toYYYYMM( made ),n%2 )' },
  { partitionBy: 'tuple()' },
  { ttl: "made + interval '70 year' delete where n<>4 and n>1, made + INTERVAL 80 YEAR" },
  {
    engine: 'ReplacingMergeTree( _version,_deleted )',
    settings: { storage_policy: 'default', index_granularity: '64' },
  },
  { engine: 'MergeTree()' },
  { engine: 'MergeTree PARTITION BY _id' },
  { engine: 'Null' },
])('a table that was created with %j agrees with it, however the server spells that', async (options) => {
  const { load, findings } = await direct();
  const sample = [{ _id: 1, shop: 'a', made: new Date('2026-01-02'), n: 1 }];
  await load(sample, options);
  expect((await findings(sample, options)).filter(({ level }) => level === 'fatal')).toEqual([]);
});

test('a TTL on a Nullable column, which no ALTER can add, is refused with the way to a new table', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  await succeed(s, s.job());
  const job = s.job({ writer: { ttl: CREATED.ttl } });
  expect(await refusal(s, job)).toMatch(/writer.ttl.*sync rebuild/);

  expect((await s.cli(['rebuild', job])).status).toBe(0);

  await succeed(s, job);
});

test('a TTL that was added by hand is no change of the job', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job({ writer: { orderBy: 'updateDate' } });
  await succeed(s, job);
  await s.sql(`ALTER TABLE _tidemark_orders MODIFY TTL ${CREATED.ttl}`);
  await succeed(s, job);
});
