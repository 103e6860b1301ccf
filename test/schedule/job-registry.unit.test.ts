import { renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { JobRegistry } from '../../src/schedule/job-registry.js';
import { testFolder } from '../support/folder.js';
import { writeJob } from '../support/job-file.js';

test('a folder that can no longer be read is reported, and its jobs go on', async () => {
  const folder = join(testFolder(), 'jobs');
  writeJob(join(folder, 'orders.yaml'), 'shop', { schedule: { every: '1h' } });
  const registry = new JobRegistry(
    [folder],
    { MONGODB_URL: 'mongodb://db', CLICKHOUSE_URL: 'http://db' },
    () => {},
  );
  await registry.refresh();

  renameSync(folder, `${folder}.old`);
  symlinkSync(folder, folder);
  await registry.refresh();

  expect(registry.jobs).toMatchObject([{ name: 'orders' }]);
  expect(registry.problems.map(({ file }) => file)).toContain(folder);
});
