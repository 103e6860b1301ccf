// Which document a key names: its type, the steps that change it, and the stream that it belongs to.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Double, Long, ObjectId, UUID } from 'mongodb';
import { expect, test } from 'vitest';
import { scenario } from '../../support/index.js';
import { seed, succeed } from '../../support/steps.js';
import { graph, source, table } from '../task/graph-steps.js';
import {
  address,
  addresses,
  copied,
  emails,
  erase,
  erased,
  expectCalm,
  people,
  placesOfAny,
  refused,
  remove,
  searchable,
} from './steps.js';

const uuid = new UUID();

test.each([
  ['text', ["o'br\\ien é@example.org", 'other'], "o'br\\ien é@example.org"],
  ['long', [Long.fromString('9007199254740993'), Long.fromString('9007199254740992')], '9007199254740993'],
  ['double', [new Double(5), new Double(5.5)], '5'],
  ['UUID', [uuid, new UUID()], uuid.toHexString()],
  ['date', [new Date('2020-01-02T03:04:05.678Z'), new Date(0)], '2020-01-02T03:04:05.678Z'],
  [
    'sub-document',
    [
      { shop: 1, no: 'a' },
      { shop: 1, no: 'b' },
    ],
    '{"shop": 1, "no": "a"}',
  ],
])('a key of type %s', async (_, keys, typed) => {
  const s = await scenario();
  const job = await copied(s, people(keys));
  expect(await refused(s, job, '--id', typed)).toContain('would copy');
  await remove(s, keys[0]);

  await erased(s, job, '--id', typed);
  expect(await placesOfAny(s, 1)).toEqual([]);
  expect(await emails(s)).toEqual([address(2)]);
});

test('a key of several fields', async () => {
  const s = await scenario();
  const documents = people([1, 2], (index) => ({ shop: 'a', no: index }));
  await s.orders.createIndex({ shop: 1, no: 1 }, { unique: true });
  const job = await copied(s, documents, { reader: { key: ['shop', 'no'] } });
  await remove(s, 1);

  expect(await refused(s, job, '--id', '0')).toContain('written like {"shop": …, "no": …}');
  await erased(s, job, '--id', '{"shop": "a", "no": 0}');
  expect(await placesOfAny(s, 1)).toEqual([]);
  expect(await emails(s)).toEqual([address(2)]);
});

test('1 and "1" are two documents, so the key must say which', async () => {
  const s = await scenario();
  const job = await copied(s, people([1, '1', 'other']));
  await remove(s, '1');

  expect(await refused(s, job, '--id', '1')).toContain('several documents of orders, as number and string');
  await erased(s, job, '--id', '"1"');
  expect(await placesOfAny(s, 2)).toEqual([]);
  expect(await emails(s)).toEqual(addresses(1, 3));
});

test('a key of another type does not take the row of a document that is still there', async () => {
  const s = await scenario();
  const job = await copied(s, people(['1', '2']));

  expect(await refused(s, job, '--id', 'Long(1)')).toContain('would copy');
});

test.each([
  ['hashed', { use: 'hash', fields: ['_id'], secret: 'none' }],
  ['renamed', { use: 'rename', fields: { _id: 'person' } }],
])('a key that is %s is typed as the source has it', async (_, step) => {
  const s = await scenario();
  const [ann, bob] = [new ObjectId(), new ObjectId()];
  const job = await copied(s, people([ann, bob]), { transform: [step] });
  await remove(s, ann);

  expect(await refused(s, job, '--id', String(bob))).toContain('would copy');
  await erased(s, job, '--id', String(ann));
  expect(await placesOfAny(s, 1)).toEqual([]);
  expect(await emails(s)).toEqual([address(2)]);
  await expectCalm(s, job);
});

test('a file of keys is erased whole, or not at all', async () => {
  const s = await scenario();
  const keys = [new ObjectId(), new ObjectId(), new ObjectId()];
  const job = await copied(s, people(keys));
  await remove(s, keys[0], keys[1]);
  const withFile = (text: string) => {
    writeFileSync(join(s.folder, 'keys.csv'), text);
    return ['--ids', 'keys.csv'];
  };

  expect(await refused(s, job, ...withFile(`${keys[0]}\n${String(keys[1]).slice(1)}\n`))).toMatch(
    /keys.csv:2: \w{23} cannot be a key: those of orders are of type objectId/,
  );
  expect(await refused(s, job, ...withFile('\n'))).toContain('no key to erase');
  expect(await refused(s, job, '--ids', 'missing.csv')).toContain('Cannot read the keys in missing.csv');
  expect(await refused(s, job, '--id', '')).toContain('--id is empty');
  const tooMany = Array.from({ length: 100_001 }, (_, index) => index).join('\n');
  expect(await refused(s, job, ...withFile(tooMany))).toContain('over the limit of 100,000');
  expect(await emails(s)).toHaveLength(3);

  const saved = `\uFEFF_id\r\nObjectId(${keys[0]})\r\n"${keys[1]}"\r\n${keys[0]}\r\n`;
  expect((await erased(s, job, ...withFile(saved))).streams).toMatchObject([{ documents: 2 }]);
  expect(await emails(s, '_tidemark_orders')).toEqual(expect.not.arrayContaining([address(1), address(2)]));
});

test('text that is no stored key does not get into the table', async () => {
  const s = await scenario();
  const job = await copied(s, people(['ann', 'bob']));

  expect(await erased(s, job, '--id', `ann ${address(9)}`)).toMatchObject({
    notFound: [`ann ${address(9)}`],
  });
  await refused(s, job, '--id', `ann,${address(9)}`);
  expect(await placesOfAny(s, 9)).toEqual([]);
});

test.each([{}, { table: 'everyone' }])(
  'a key that several streams have needs --stream: %j',
  async (writer) => {
    const s = await scenario();
    await seed(
      s,
      [1, 7].map((_id) => ({ ...people([_id])[0], email: address(`guest${_id}`) })),
      'guests',
    );
    const job = await copied(s, people([1, 2]), { reader: { collections: ['orders', 'guests'] }, writer });
    await remove(s, 1, 2);

    expect(await refused(s, job, '--id', '1')).toContain('--stream');
    await erased(s, job, '--id', '1', '--stream', 'orders');
    await erased(s, job, '--id', '2');
    expect(await placesOfAny(s, 1, 2)).toEqual([]);
    expect(await emails(s, `${writer.table ?? 'guests'} FINAL`)).toEqual(addresses('guest1', 'guest7'));
  },
);

test('each ClickHouse writer is erased, and one that cannot erase is named and fails the command', async () => {
  const s = await scenario();
  await seed(s, people([1, 2]));
  const job = graph(s, {
    read: source(s),
    first: table(s, 'first', ['read'], searchable()),
    second: table(s, 'second', ['read'], searchable()),
    archive: {
      use: 'mongodb',
      url: '${MONGODB_URL}',
      database: s.database,
      collection: 'archive',
      inputs: ['read'],
    },
  });
  await succeed(s, job);
  await remove(s, 1);
  expect(await placesOfAny(s, 1)).toEqual(['first', 'second']);

  const { status, json } = await erase(s, job, '--id', '1');
  expect(status).toBe(1);
  expect(json.error).toContain(`cannot erase documents from ${s.database}.archive`);
  expect(await placesOfAny(s, 1)).toEqual([]);
});

test('a file with further columns is refused, also where any text can be a key', async () => {
  const s = await scenario();
  const job = await copied(s, people(['ann', 'bob', 'a,b']));
  await remove(s, 'ann', 'a,b');
  const withFile = (text: string) => {
    writeFileSync(join(s.folder, 'keys.csv'), text);
    return ['--ids', 'keys.csv'];
  };

  for (const text of ['id,name\r\nann,Ann\r\n', '"id";"name"\n"ann";"Ann"\n'])
    expect(await refused(s, job, ...withFile(text))).toContain('keys.csv:1 has several columns');
  for (const text of ['ann,\n', 'ann\tAnn\n', "'ann'\n"])
    expect(await refused(s, job, ...withFile(text))).toContain('has a separator or single quotes');

  expect((await erased(s, job, ...withFile('a,b\nann\n'))).streams).toMatchObject([{ documents: 2 }]);
});
