import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ObjectId } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../../support/index.js';
import { dated, ids, range, refusal, seed, streamOf, succeed } from '../../../support/steps.js';

const HEX = 'a'.repeat(24);
const orders = (count: number) =>
  dated(range(count)).map((each) => ({
    ...each,
    owner: new ObjectId(HEX),
    lines: [{ qty: 1 }],
    gone: false,
  }));

test('a condition with a value of a type that its field never has is refused', async () => {
  const s = await scenario();
  const filtered = (filter: unknown) => ({ reader: { filter } });
  const wrong = {
    date: filtered({ updateDate: { $gte: '2020-01-01' } }),
    list: filtered({ $and: [{ owner: { $in: [HEX] } }] }),
    branch: filtered({ $or: [{ note: 'new' }, { 'lines.qty': '1' }] }),
    item: filtered({ lines: { $elemMatch: { qty: { $ne: '1' } } } }),
    reverse: filtered({ note: { $oid: HEX } }),
    expression: filtered({ $expr: { $lt: ['$updateDate', '2030'] } }),
    step: { transform: [{ use: 'filter', where: { note: 5 } }] },
    deletes: { deletes: { field: 'gone', equals: 1 } },
  };
  for (const name of Object.keys(wrong)) await seed(s, orders(2), name);
  const { status, json } = await s.run(s.job({ reader: { collections: ['*'] }, streams: wrong }));
  for (const name of Object.keys(wrong))
    expect(streamOf(json, name).error, name).toContain('Values of different types never match');
  expect(streamOf(json, 'date').error).toContain('{ $date:');
  expect(status).toBe(2);
  expect(await s.sql('SHOW TABLES')).toEqual([]);
});

test('so it is for a route, for JSON Lines, and for the query of a DataX file', async () => {
  const s = await scenario();
  await seed(s, orders(2));
  writeFileSync(join(s.folder, 'rows.jsonl'), '{"n":1}\n');
  const column = [{ name: '_id', type: 'int' }];
  const query = "{ updateDate: { $gte: '2020-01-01' } }";
  const parameter = {
    address: ['${MONGODB_URL}'],
    dbName: s.database,
    collectionName: 'orders',
    column,
    query,
  };
  const files = {
    'route.json': {
      nodes: {
        rows: { use: 'file', path: 'rows.jsonl' },
        sort: { use: 'route', inputs: ['rows'], routes: { one: { n: '1' } } },
        out: { use: 'stdout', inputs: ['sort.one', 'sort.otherwise'] },
      },
    },
    'datax.json': {
      job: {
        content: [
          { reader: { name: 'mongodbreader', parameter }, writer: { name: 'streamwriter', parameter: {} } },
        ],
      },
    },
  };
  for (const [file, job] of Object.entries(files)) {
    writeFileSync(join(s.folder, file), JSON.stringify(job));
    expect(await refusal(s, file)).toContain('Values of different types never match');
  }
});

test('a job whose collection was empty at first is refused once documents show the type', async () => {
  const s = await scenario();
  await seed(s, []);
  const job = s.job({ reader: { filter: { owner: HEX } } });
  await succeed(s, job);
  await seed(s, orders(1));
  expect(await refusal(s, job)).toContain('it is an ObjectId');
});

test('a right condition passes: on a rare type, with a choice of types, or after a step that changes the type', async () => {
  const s = await scenario();
  await seed(s, orders(500));
  await s.orders.updateOne({ _id: 250 }, { $set: { owner: 'nobody' } });
  const job = s.job({
    reader: {
      filter: { owner: 'nobody', 'lines.qty': { $in: [1, '1'] }, $or: [{ gone: false }, { gone: 'no' }] },
    },
    transform: [
      { use: 'set', fields: { note: 5 } },
      { use: 'filter', where: { note: 5 } },
    ],
    deletes: { hard: 'keep' },
  });
  await succeed(s, job);
  expect(await ids(s)).toEqual([250]);

  // The result is remembered, so no later run searches the collection for the rare type.
  await s.orders.deleteOne({ _id: 250 });
  await succeed(s, job);
});
