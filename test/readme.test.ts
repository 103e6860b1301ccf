// The README's commands for a first sync, and its job, as they are written. The tour has a test of its own.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConnectionString } from 'mongodb-connection-string-url';
import { expect, test } from 'vitest';
import { ROOT } from '../scripts/paths.js';
import { scenario } from './support/index.js';
import { dated, ids, seed, succeed } from './support/steps.js';
import { served } from './web/served.js';

const readme = readFileSync(join(ROOT, 'README.md'), 'utf8');

test.each([
  { server: 'a standalone server', mongodb: undefined, incremental: '{ cursor: updateDate }' },
  { server: 'a replica set', mongodb: { replicas: 1 }, incremental: '{ changeStream: true }' },
])(
  "on $server, the README's commands copy a collection, and its job goes on from there",
  async ({ mongodb, incremental }) => {
    const s = await scenario({ mongodb });
    await seed(s, dated([1, 2]));
    const source = Object.assign(new ConnectionString(s.env.MONGODB_URL!), { pathname: `/${s.database}` });
    const ours = {
      'mongodb://localhost/shop': source.toString(),
      'http://localhost:8123': s.env.CLICKHOUSE_URL,
    };
    const commands = [...readme.matchAll(/^sync ([^#\n]*)/gm)].map(([, line]) => line!.trim().split(' '));
    expect(commands.map(([name]) => name)).toEqual(['init', 'check', 'run']);

    for (const args of commands)
      expect(await s.cli(args.map((each) => ours[each] ?? each))).toMatchObject({ status: 0 });
    expect(await ids(s)).toEqual([1, 2]);

    await seed(s, dated([3]));
    expect(readme).toContain('`sync schedule jobs --listen 9464`');
    const web = await served(s);
    await web.until('orders', 'healthy');
    web.scheduler.signal('SIGTERM');
    await web.scheduler.done;

    await seed(s, dated([4]));
    const job = /```yaml\n([^]*?)```/.exec(readme)![1]!.replaceAll('shop', s.database);
    expect(job).toContain(incremental);
    writeFileSync(
      join(s.folder, 'jobs/orders.yaml'),
      job.replace(/^incremental: .*/m, `incremental: ${incremental}`),
    );
    await succeed(s, 'jobs/orders.yaml');
    expect(await ids(s)).toEqual([1, 2, 3, 4]);
  },
);
