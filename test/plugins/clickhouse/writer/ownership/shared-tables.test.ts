import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../../../support/index.js';
import { loseState } from '../../../../support/state-copy.js';
import { at, refusal, type Scenario, seed, succeed } from '../../../../support/steps.js';

const OWN_TABLE = `CREATE TABLE shared (_id Int64 COMMENT 'the key', region String COMMENT 'ours', updateDate DateTime64(3) COMMENT 'it''s UTC')
  ENGINE = ReplacingMergeTree ORDER BY _id COMMENT 'all regions'`;

/** Two collections, each with a document whose key is 1. */
async function regions(options?: Parameters<typeof scenario>[0]) {
  const s = await scenario(options);
  for (const region of ['eu', 'us']) await seed(s, [{ _id: 1, region, updateDate: at(0) }], region);
  const job = (region: string, writer = {}, name = region, rest = {}) =>
    s.job(
      { reader: { collection: region }, writer: { table: 'shared', ...writer }, ...rest },
      `jobs/${name}.yaml`,
    );
  return { s, job };
}

const rows = async (s: Scenario, columns = 'region') =>
  (await s.sql(`SELECT ${columns} FROM shared FINAL ORDER BY ALL`)).map((row) =>
    Object.values(row).join(' '),
  );
const change = (s: Scenario, region: string, fields: object) =>
  s.db.collection(region).updateMany({}, { $set: { ...fields, updateDate: new Date(Date.now() - 1000) } });

test('the second job that writes a table of your own is refused, and the first is not', async () => {
  const { s, job } = await regions();
  await s.sql(OWN_TABLE);
  await succeed(s, job('eu'));
  await loseState(s);

  expect(await refusal(s, job('us'))).toMatch(/written by eu\/eu.*distinctKeys/s);
  expect(await refusal(s, job('us', {}, 'eu'))).toContain('another source');
  expect(await rows(s)).toEqual(['eu']);

  await succeed(s, job('eu'));
  await s.cli(['state', 'reset', job('eu'), '--yes']);
  await succeed(s, job('eu'));
  await succeed(s, job('eu', {}, 'renamed'));
  expect((await succeed(s, job('us', { distinctKeys: true }))).warnings).toEqual([]);
  const comments = (await s.sql('DESCRIBE shared')).map(({ comment }) => String(comment).split('\n')[0]);
  expect(comments).toEqual(['the key', 'ours', "it's UTC"]);
});

test('a job whose state knows a table without a record goes on, and then guards it', async () => {
  const { s, job } = await regions();
  await s.sql(OWN_TABLE);
  await succeed(s, job('eu'));
  await s.sql("ALTER TABLE shared COMMENT COLUMN updateDate ''");

  expect(await succeed(s, job('eu'))).toMatchObject({ written: 0 });
  await refusal(s, job('us'));
});

test('for a user who may not write comments, the stored rows tell of the other job', async () => {
  const users = {
    app: { password: 'secret', grants: ['SELECT, INSERT ON *.*'] },
    blind: { password: 'secret', grants: ['INSERT ON *.*'] },
  };
  const { s, job } = await regions({ clickhouse: { users } });
  const app = { username: 'app', password: 'secret' };
  await s.sql(OWN_TABLE);
  await succeed(s, job('eu', app));
  await loseState(s);

  expect(await refusal(s, job('us', app))).toContain('all have other values');
  await succeed(s, job('eu', app));
  await succeed(s, job('us', app, 'us', { incremental: { initial: 'destination' } }));

  const sorted = { table: 'sorted', orderBy: 'region' };
  await succeed(s, job('eu', sorted, 'sorted'));
  expect(await refusal(s, job('eu', { ...sorted, ...app, username: 'blind' }, 'sorted'))).toContain(
    'GRANT SELECT',
  );
});

test('when a second job joins a created table, the rows of both have their labels', async () => {
  const { s, job } = await regions();
  const deletes = { deletes: { field: 'gone' } };
  await succeed(s, job('eu'));
  await succeed(s, job('us'));
  expect(await rows(s, '_source, region')).toEqual(['eu/eu eu', 'us/us us']);

  await change(s, 'eu', { region: 'europe' });
  await succeed(s, job('eu', {}, 'renamed'));
  await s.sql('OPTIMIZE TABLE shared FINAL');
  expect(await rows(s, '_source, region')).toEqual(['eu/eu europe', 'us/us us']);

  await change(s, 'us', { gone: true });
  await succeed(s, job('us', {}, 'us', deletes));
  expect(await rows(s, '_source')).toEqual(['eu/eu']);
});

test('rows with an empty label, as the first release left them, are still replaced', async () => {
  const { s, job } = await regions();
  await succeed(s, job('eu'));
  await s.sql('ALTER TABLE shared ADD COLUMN _source LowCardinality(String), MODIFY ORDER BY (_id, _source)');
  await succeed(s, job('us'));

  await change(s, 'eu', { region: 'europe' });
  await succeed(s, job('eu'));

  expect(await rows(s, '_source, region')).toEqual([' europe', 'us/us us']);
});

test('two jobs with one `source` label and different sources do not replace each other', async () => {
  const { s, job } = await regions();
  await succeed(s, job('eu', { source: 'shop' }));
  expect(await refusal(s, job('us', { source: 'shop' }))).toContain('also named shop');
});

test('a renamed reader node is refused until the rows of its old name are deleted', async () => {
  const { s } = await regions();
  const job = (first: string) => {
    const reader = (collection: string) => ({
      use: 'mongodb',
      url: '${MONGODB_URL}',
      database: s.database,
      collection,
    });
    const out = {
      use: 'clickhouse',
      url: '${CLICKHOUSE_URL}',
      database: s.database,
      table: 'shared',
      inputs: [first, 'west'],
    };
    const file = join(s.folder, 'graph.json');
    writeFileSync(file, JSON.stringify({ nodes: { [first]: reader('eu'), west: reader('us'), out } }));
    return file;
  };
  await succeed(s, job('east'));

  const message = await refusal(s, job('europe'), '--stream', 'europe/eu');
  await s.sql(/DELETE FROM [^;]+/.exec(message)![0]);
  await succeed(s, job('europe'));

  expect(await rows(s, '_source')).toEqual(['graph/europe/eu', 'graph/west/us']);
});
