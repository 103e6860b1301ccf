import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { at, dated, printed, range, saved, seed, succeed } from '../../support/steps.js';

test('the plan of a first run shows its tasks and DDL, and changes nothing', async () => {
  const s = await scenario();
  await seed(s, dated(range(40)));
  const { status, stdout } = await s.cli(['plan', s.job({ reader: { batchSize: 4 }, channels: 2 })]);
  expect(status).toBe(0);
  for (const text of ['everything', 'about 40 documents in 2 tasks', 'the index _id_', 'CREATE TABLE'])
    expect(stdout).toContain(text);
  expect(existsSync(join(s.folder, 'state'))).toBe(false);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('the plan of a later run shows the window, the rewritten query and the index', async () => {
  const s = await scenario();
  await seed(s, dated([0]));
  const job = s.job({ reader: { filter: { note: 'new' } } });
  await succeed(s, job);
  await seed(s, dated([1, 2]));

  const [plan] = (await s.cli(['plan', job, '--json'])).json.streams;
  expect(plan).toMatchObject({
    kind: 'incremental',
    window: { from: printed(at(-120)), bound: printed(at(7200)) },
    estimatedDocuments: 3,
    statements: [],
    tasks: [0, 1].map((phase) => ({ phase, index: 'updateDate_1__id_1' })),
  });
  expect(JSON.parse(plan.tasks[1].query)).toEqual({
    filter: { $and: [{ note: 'new' }, { updateDate: { $gte: { $date: '2024-01-01T01:58:00Z' } } }] },
    sort: { updateDate: 1, _id: 1 },
  });
  expect((await saved(s, job)).watermark).toEqual(printed(at(0)));
});
