import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../../src/index.js';
import { isLocalPath } from '../../../src/plugin/helpers/local-path.js';
import { scenario } from '../../support/index.js';
import { dated, seed, succeed } from '../../support/steps.js';

const REMOTE = 's3://key:hunter2@bucket/sync.db';

test('a URL is no local path, but a path may hold a colon', () => {
  const urls = [REMOTE, 'S3:/bucket/a', ' gs://a', 'jdbc:sqlite:/a', 'file:a.db?mode=memory', ':memory:'];
  expect(urls.filter(isLocalPath)).toEqual([]);
  const paths = ['C:/data/a.db', 'C:\\data\\a.db', './s3:/bucket/a', 'out/12:30/a.csv', 'backup:1.db', '-'];
  expect(paths.filter(isLocalPath)).toEqual(paths);
});

test('a URL is refused wherever a local path is expected, and nothing is created', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job({ schedule: { every: '1h' } });
  const fileWriter = { use: 'file', url: undefined, database: undefined, path: REMOTE };
  const fileReader = { ...fileWriter, collection: undefined, path: ['a.csv', REMOTE] };
  const servers = ['--source', s.env.MONGODB_URL!, '--destination', s.env.CLICKHOUSE_URL!];

  const expectRefusal = async (args: string[], subject: string, env?: NodeJS.ProcessEnv) => {
    const { status, stdout, stderr } = await s.cli([...args, '--json'], env && { env });
    expect([status, stdout + stderr], args.join(' ')).toEqual([
      2,
      expect.stringContaining(`${subject} must be a path on this machine`),
    ]);
    expect(stdout + stderr).not.toContain('hunter2');
  };
  await expectRefusal(['run', job, '--state', REMOTE], '--state');
  await expectRefusal(['run', job, '--state', ':memory:'], '--state');
  await expectRefusal(['run', job], 'TIDEMARK_STATE', { TIDEMARK_STATE: REMOTE });
  await expectRefusal(['schedule', job], 'TIDEMARK_STATE', { TIDEMARK_STATE: REMOTE });
  await expectRefusal(['run', s.job({ state: { path: REMOTE } }, 'jobs/a.yaml')], '`state.path`');
  await expectRefusal(['run', s.job({ writer: fileWriter }, 'jobs/b.yaml')], '`writer.path`');
  await expectRefusal(
    ['run', s.job({ reader: fileReader, incremental: null }, 'jobs/c.yaml')],
    '`reader.path`',
  );
  await expectRefusal(['init', ...servers, '--database', s.database, '-o', REMOTE], '--output');
  await expectRefusal(['bundle', job, '-o', REMOTE], '--output');
  await expectRefusal(['bundle', job, '--include', REMOTE], '--include');
  await expectRefusal(['state', 'export', job, '-o', REMOTE], '--output');
  await expectRefusal(['state', 'import', job, REMOTE], 'The export');
  await expectRefusal(['schedule', job, REMOTE], 'A job');

  const result = await run(job, { parameters: s.env as Record<string, string>, state: REMOTE });
  expect(result).toMatchObject({ status: 'failed', errorKind: 'refused' });

  expect(readdirSync(s.folder)).toEqual(['jobs']);
  expect(readdirSync(join(s.folder, 'jobs'))).toEqual(['a.yaml', 'b.yaml', 'c.yaml', 'orders.yaml']);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('a folder whose name ends in a colon is reached through ./', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const { state } = await succeed(s, s.job(), '--state', './s3:/bucket/sync.db');
  expect(state).toBe(join(s.folder, 's3:/bucket/sync.db'));
});
