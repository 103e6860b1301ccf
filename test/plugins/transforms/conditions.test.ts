import { Binary, Double, ObjectId, Timestamp } from 'bson';
import { expect, test } from 'vitest';
import { parseFilter } from '../../../plugins/common/read/filter.js';
import { Batch, type Shape } from '../../../src/plugin/index.js';
import { scenario } from '../../support/index.js';
import { complaints, open } from './support.js';
import { decimal, long } from './values.js';

const ID = '0123456789abcdef01234567';

// prettier-ignore
const VALUES = [
  null, true, false, 0, new Double(-0), 5, new Double(5), long('5'), decimal('5.00'), -7, 5.5, 0.1, decimal('0.1'),
  2 ** 53, long('9007199254740993'), decimal('9007199254740993'), decimal('1E+400'), NaN, decimal('NaN'), -Infinity,
  '', '5', 'abc', 'ABC', 'abc\n', 'a\nb', 'a-b]', '\uffff', '😀', '汉', new Date(0), new Date('2026-01-01Z'),
  new ObjectId(ID), new ObjectId('f'.repeat(24)), new Timestamp({ t: 1, i: 9 }), new Timestamp({ t: 2, i: 0 }),
  new Binary(Buffer.from([5])), [], [null], [5], [[5]], [1, long('5'), 'abc'], [1, 9], {}, { b: 5 }, { b: null },
  { b: [5, 6] }, { b: 5, c: 1 }, { c: 1, b: 5 }, { 0: 5 }, { constructor: 5 }, [{ b: 5 }, { c: 1 }],
  [{ b: 5, c: 1 }, { b: 6 }], [{ b: [5] }], [[{ b: 5 }]], [{ 0: 5 }], [{ b: { c: 5 } }, { b: 1 }],
];
const DOCUMENTS = [{}, JSON.parse('{"__proto__":5}'), ...VALUES.map((a) => ({ a, n: 5 }))].map(
  (each, _id) => ({ _id, ...each }),
);

// prettier-ignore
const OPERANDS = [
  'null', 'true', '0', '5', '0.1', 'Decimal128("0.1")', 'Long("9007199254740993")', 'Double("9007199254740992")', 'NaN',
  '"abc"', '"\uffff"', 'ISODate("2026-01-01T00:00:00Z")', `ObjectId("${ID}")`, 'Timestamp(1, 10)', 'MinKey()', '[]',
  '[5]', '{ b: 5, c: 1 }', '{ constructor: 5 }',
];

// prettier-ignore
const TESTS = [
  ...OPERANDS,
  ...['$ne', '$gt', '$lte'].flatMap((operator) => OPERANDS.map((operand) => `{ ${operator}: ${operand} }`)),
  '{ $gte: 2, $lt: 6 }', '{ $in: [5, null, /^A/] }', '{ $nin: [[5], "abc"] }', '{ $in: [] }', '{ $all: [5] }',
  '{ $all: [1, 5] }', '{ $all: [] }', '{ $all: [{ $elemMatch: { b: 5 } }, { $elemMatch: { c: 1 } }] }', '{ $size: 1 }',
  '{ $exists: true }', '{ $exists: 0 }', '{ $not: { $gt: 2 } }', '{ $not: /^a/ }', '{ $mod: [2, 1] }', '{ $mod: [4, -3] }',
  '{ $type: "number" }', '{ $type: ["long", 19] }', '{ $type: "array" }', '{ $type: "null" }', '{ $type: "string" }',
  '{ $elemMatch: { $gt: 2, $lt: 6 } }', '{ $elemMatch: { b: 5, c: 1 } }', '{ $elemMatch: { $ne: 5 } }', '{ $elemMatch: {} }',
  '{ $elemMatch: { $or: [{ b: 6 }, { c: 1 }] } }', '{ $elemMatch: { $elemMatch: { $eq: 5 } } }', '{ $elemMatch: { $not: { $gt: 2 } } }',
  '{ $bitsAllSet: 5 }', '{ $bitsAnyClear: [0, 63] }', '/^abc$/', '/^.$/', '/^b/m', '{ $regex: "a.b", $options: "s" }', '{ $regex: "^a", $options: "i" }',
  '{ $regex: "(?i)\\\\Aabc\\\\z" }', '{ $regex: "a b # c", $options: "x" }', '{ $regex: "^[[:upper:]]+$" }', '{ $regex: "a\\\\-b]" }',
  '{ $regex: "\\\\p{Han}" }', '{ $regex: "[]x]" }', '{ $regex: /c$/, $ne: "abc" }',
];

const CONDITIONS = [
  ...['a', 'a.b', 'a.0', 'a.b.c', 'a.0.b'].flatMap((path) => TESTS.map((each) => `{ "${path}": ${each} }`)),
  '{}',
  '{ $or: [{ a: 5 }, { $and: [{ n: 5 }, { a: "abc" }] }], $comment: "x" }',
  '{ $nor: [{ a: 5 }, { a: null }] }',
  '{ "a.constructor": 5 }',
  '{ constructor: { $exists: true } }',
  ...['$eq', '$gt'].map((operator) => `{ $expr: { ${operator}: ["$a", "$n"] } }`),
  '{ $expr: { $lt: ["$a", Long("9007199254740993")] } }',
  '{ $expr: { $in: ["$a", [5, "abc", null]] } }',
  '{ $expr: { $gt: [{ $multiply: ["$_id", 2] }, { $add: ["$n", 20] }] } }',
  '{ $expr: { $and: [{ $isArray: "$a" }, { $lt: [ISODate("2020-01-01T00:00:00Z"), "$$NOW"] }] } }',
  { a: { $gte: { $date: '2026-01-01T00:00:00Z' } } },
  {
    a: {
      $in: [{ $oid: ID }, { $numberDecimal: '5' }, { $regularExpression: { pattern: '^A', options: '' } }],
    },
  },
  JSON.parse('{"__proto__":5}'),
];

test('conditions match what MongoDB matches', async () => {
  const { orders } = await scenario();
  await orders.insertMany(DOCUMENTS);
  const documents = DOCUMENTS.map((each) => Batch.encode(each));
  const differences: string[] = [];
  for (const where of CONDITIONS) {
    const expected = new Set<unknown>(
      await orders
        .find(parseFilter(where))
        .map(({ _id }) => _id)
        .toArray(),
    );
    const { origins, rejections } = await (await open('filter', { where })).run(documents);
    const passed = new Set(Array.from(origins!));
    const wrong = DOCUMENTS.filter(({ _id }) => expected.has(_id) !== passed.has(_id));
    if (wrong.length > 0 || rejections!.length > 0)
      differences.push(`${JSON.stringify(where)}: ${JSON.stringify([...wrong, ...rejections!])}`);
  }
  expect(differences).toEqual([]);
});

test.each([
  [{ at: { $gt: { $date: '2026-01-01T00:00:00Z' } } }, [1]],
  [{ at: '2026-01-01T08:00:00.000001+08:00' }, [1]],
  [{ day: { $lt: { $date: '2026-01-02' } } }, [0]],
  [{ sum: { $gt: 9 } }, [1]],
  [{ sum: { $in: ['9', '10'] } }, [0]],
  [{ $expr: { $and: [{ $gt: ['$sum', 10] }, { $gt: ['$at', { $date: '2026-01-01' }] }] } }, [1]],
])('typed text compares by value in %j', async (where, expected) => {
  const shape: Shape = {
    key: [],
    schema: [
      { name: 'at', type: 'timestamp', scale: 6 },
      { name: 'day', type: 'date' },
      { name: 'sum', type: 'decimal' },
    ],
  };
  const { origins } = await (
    await open('filter', { where }, shape)
  ).run([
    { at: '2026-01-01T00:00:00.000000Z', day: '2026-01-01', sum: '9.00' },
    { at: '2026-01-01T00:00:00.000001Z', day: '2026-01-02', sum: `10.${'0'.repeat(40)}1` },
  ]);
  expect(origins).toEqual(expected);
});

test('a filter passes deletions, copies nothing, and rejects a row that it cannot judge', async () => {
  const { run } = await open('filter', { where: '{ $expr: { $gt: [{ $add: ["$a", 1] }, 2] } }' });
  const rows = [{ a: 1 }, { a: decimal('1.5') }, { _id: 1 }, { a: 'x' }, { a: long('9007199254740993') }];
  const result = await run(rows, { deleted: [2] });
  expect(result).toMatchObject({
    origins: [1, 2],
    deleted: [0, 1],
    rejections: [{ row: 3, field: 'a' }, { row: 4 }],
  });
  expect(result.batch.bytes).toBe(result.sent.bytes);
});

test('the first route that matches wins', async () => {
  const { run, plugin, options } = await open('route', {
    routes: { big: { a: { $gt: 5 } }, some: '{ a: { $gt: 0 } }' },
  });
  expect(plugin.outputs!(options)).toEqual(['big', 'some', 'otherwise']);
  expect((await run([{ a: 1 }, { a: 9 }, { a: 0 }])).routes).toEqual(['some', 'big', 'otherwise']);
  expect(await complaints('route', { routes: { otherwise: {}, 1: {} } })).toMatch(
    /routes.1 must start.*\nroutes.otherwise is/,
  );
  expect(await complaints('route', { routes: { a: { b: { $x: 1 } } } })).toMatch(
    /routes.a is not a valid query/,
  );
});

test.each([
  [{ $where: 'true' }, '$where would run code'],
  [{ $expr: { $function: { body: 'x', args: [], lang: 'js' } } }, '$function is not supported'],
  [{ $expr: { $or: [true, { $nope: 1 }] } }, '$nope is not supported'],
  [{ $expr: { $eq: [1] } }, 'two values'],
  [{ a: { $gtt: 1 } }, '$gtt'],
  [{ a: { $elemMatch: { b: { $gtt: 1 } } } }, '$gtt'],
  [{ a: { $or: [{ b: 1 }] } }, '$or cannot stand under a field'],
  [{ $text: { $search: 'a' } }, '$text'],
  [{ $or: [] }, 'a list of conditions'],
  [{ a: { $in: 1 } }, 'needs a list'],
  [{ a: { $not: 1 } }, '$not needs'],
  [{ a: { $exists: 'false' } }, 'true or false'],
  [{ a: { $type: 'text' } }, 'no type "text"'],
  [{ a: { $size: 1.5 } }, 'whole number'],
  [{ a: { $mod: [0, 1] } }, 'other than 0'],
  [{ a: { $regex: '(' } }, 'wrong or not supported'],
  ['{ a: ', 'is not a valid query'],
])('%j is refused at load', async (where, message) => {
  expect(await complaints('filter', { where })).toContain(message);
});
