import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scenario } from '../support/index.js';
import { at, column, dated, range, seed, succeed } from '../support/steps.js';

test('the whole _id stays, whichever part of it a projection keeps or drops', async () => {
  const s = await scenario();
  const projections = { keeps: ['_id.shop', 'total'], drops: { '_id.day': 0, other: 0 } };
  const streams: Record<string, unknown> = {};
  for (const [name, projection] of Object.entries(projections)) {
    const documents = range(3).map((day) => ({
      _id: { shop: 1, day },
      total: day,
      other: 1,
      updateDate: at(0),
    }));
    await seed(s, documents, name);
    streams[name] = { reader: { projection } };
  }
  await succeed(s, s.job({ reader: { collections: ['*'] }, streams }));
  for (const name of Object.keys(projections)) {
    expect(await column(s, 'total', name), name).toEqual([0, 1, 2]);
    expect(JSON.stringify(await s.sql(`SELECT * FROM ${name}`)), name).not.toContain('other');
  }
});

test('a path beside the one around it changes nothing', async () => {
  const s = await scenario();
  await seed(s, [{ ...dated([1])[0], a: { b: 1, c: 2 } }]);
  await succeed(s, s.job({ reader: { projection: ['a', 'a.b'] } }));
  expect(await column(s, 'JSONExtractKeys(assumeNotNull(a))')).toEqual([['b', 'c']]);
});

test('a projection that the server refuses ends with a result that says why', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const { status, json } = await s.run(s.job({ reader: { projection: ['note.$x'] } }));
  expect(status).not.toBe(0);
  expect(json.error).toMatch(/^MongoDB .* answered/);
});

test('an error that nothing handles fails the run with a result', async () => {
  const s = await scenario();
  await seed(s, dated([1]));
  const job = s.job({ transform: [{ use: 'script', file: 'forgets.mjs' }] });
  writeFileSync(
    join(s.folder, 'jobs/forgets.mjs'),
    `export default (document) => (Promise.reject(new Error('forgotten')), document);`,
  );
  const { status, json } = await s.start(['run', job, '--json']).done;
  expect({ status, error: json.error }).toEqual({
    status: 1,
    error: expect.stringContaining('An error was not handled: forgotten'),
  });
});
