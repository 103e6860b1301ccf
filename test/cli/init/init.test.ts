import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, dated, ids, type Scenario, seed, streamOf, succeed } from '../../support/steps.js';

const init = (s: Scenario, ...args: string[]) =>
  s.cli([
    ...['init', '--source', s.env.MONGODB_URL!, '--destination', s.env.CLICKHOUSE_URL!],
    ...['--database', s.database, '--json', ...args],
  ]);

test('the job that init writes has a cursor for each collection that offers one, and runs', async () => {
  const s = await scenario();
  const collections = {
    orders: [{ createdAt: at(0), updatedAt: at(1) }, 'updatedAt'],
    epochs: [{ phone: 1_700_000_000, mtime: at(0).getTime() }, 'mtime'],
    nested: [{ createdAt: at(0), meta: { modified: at(1) } }, 'meta.modified'],
    'odd: #name, [1]': [{ 'changed: at': at(0) }, 'changed: at'],
    '2024': [{ ts: at(0) }, null],
    timeless: [{ note: 'new' }, null],
  } as const;
  for (const [name, [fields]] of Object.entries(collections))
    await s.db.collection(name).insertOne({ _id: 1, ...fields });

  const { status, json } = await init(s);
  expect(status).toBe(0);
  const result = await succeed(s, json.file);
  for (const [name, [, cursor]] of Object.entries(collections)) {
    expect(streamOf(json, name).cursor, name).toBe(cursor);
    expect(streamOf(result, name).written).toBe(1);
    expect(streamOf(result, name).watermark !== null, name).toBe(cursor !== null);
  }
  expect(result.warnings.join()).not.toContain('late commits');
  expect(await init(s)).toMatchObject({
    status: 2,
    json: { error: expect.stringContaining('exists already') },
  });
});

test('a URL with a password becomes a variable', async () => {
  const s = await scenario({ mongodb: { auth: { username: 'app', password: 'hunter2' } } });
  await seed(s, dated([1]));
  const { json, stdout, stderr } = await init(s);
  expect(json).toMatchObject({ file: join(s.folder, 'jobs/orders.yaml'), variables: ['MONGODB_URL'] });
  expect(readFileSync(json.file, 'utf8') + stdout + stderr).not.toContain('hunter2');
  await succeed(s, json.file);
  expect(await ids(s)).toEqual([1]);

  s.env.CLICKHOUSE_URL = 'not a URL';
  const { error } = (await init(s)).json;
  expect(error).toMatch(/^--destination must be/);
  expect(error).not.toMatch(/beside it|`password`/);
});

test('a password is kept out of the job however its URL is spelt', async () => {
  const password = 'a hunter2';
  const s = await scenario({ clickhouse: { users: { app: { password } } } });
  await seed(s, dated([1]));
  const { host } = new URL(s.env.CLICKHOUSE_URL!);

  for (const start of [' http://app', 'http:/app', 'http:app']) {
    s.env.CLICKHOUSE_URL = `${start}:${password}@${host}`;
    const { json, stdout } = await init(s, '--output', '-');
    expect(json.variables, start).toEqual(['CLICKHOUSE_URL']);
    expect(stdout).not.toContain('hunter2');
  }
});
