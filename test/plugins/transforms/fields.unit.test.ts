import { createHash, createHmac } from 'node:crypto';
import { Double, ObjectId } from 'bson';
import { describe, expect, test } from 'vitest';
import type { Shape } from '../../../src/plugin/index.js';
import { typeAt } from '../../../src/plugin/shape.js';
import { BY_ID, complaints, open } from './support.js';
import { awkward, decimal, long } from './values.js';

const sha = (text: string) => createHash('sha256').update(text).digest('hex');

const TABLE: Shape = {
  key: ['shop', 'id'],
  schema: [
    { name: 'shop', type: 'string', required: true },
    { name: 'id', type: 'int64', required: true },
    { name: 'at', type: 'timestamp', scale: 6 },
  ],
};

const listed = ({ schema }: Shape) => schema!.map(({ name, type }) => `${name} ${type}`).join(', ');

// Documents are JSON text, since `__proto__` is no plain name in a literal. `!` starts the reason of a rejection.
test.each([
  ['drop', '{"fields":["a","b.c","x"]}', '{"a":1,"b":{"c":1,"d":2}}', '{"b":{"d":2}}'],
  ['drop', '{"fields":["a.b"]}', '{"a":[{"b":1,"c":2},3,[{"b":4}]],"a.b":5}', '{"a":[{"c":2},3,[{}]]}'],
  ['drop', '{"fields":["a.0","a.1"]}', '{"a":[1,2,3]}', '{"a":[3]}'],
  ['drop', '{"fields":["__proto__.a","toString"]}', '{"__proto__":{"a":1}}', '{"__proto__":{}}'],
  [
    'set',
    '{"fields":{"a":2,"b.c":"x","d.e":null}}',
    '{"a":1,"d":null}',
    '{"a":2,"d":{"e":null},"b":{"c":"x"}}',
  ],
  [
    'set',
    '{"fields":{"a.b":1,"c.1":0}}',
    '{"a":[{},{"b":2}],"c":[5,6]}',
    '{"a":[{"b":1},{"b":1}],"c":[5,0]}',
  ],
  ['set', '{"fields":{"__proto__":{"__proto__":1}}}', '{}', '{"__proto__":{"__proto__":1}}'],
  ['set', '{"fields":{"a.b":1}}', '{"a":"kept"}', '!a.b: a value that is no document stands in its way'],
  ['set', '{"fields":{"a.3":1}}', '{"a":[]}', '!a.3: the array has no item 3'],
  ['rename', '{"fields":{"a":"z","x":"y"}}', '{"a":null,"b":2}', '{"z":null,"b":2}'],
  ['rename', '{"fields":{"a":"t","b":"a","t":"b"}}', '{"a":1,"b":2}', '{"b":1,"a":2}'],
  ['rename', '{"fields":{"a.b":"c","d":"e.f"}}', '{"a":{"b":1},"d":2}', '{"a":{},"c":1,"e":{"f":2}}'],
  ['rename', '{"fields":{"a":"a.b","c.d":"c.e"}}', '{"a":[1],"c.d":2}', '{"a":{"b":[1]},"c":{"e":2}}'],
  ['rename', '{"fields":{"a.b":"a.c"}}', '{"a":[{"b":1,"d":2},{},7]}', '{"a":[{"c":1,"d":2},{},7]}'],
  [
    'rename',
    '{"fields":{"__proto__":"a","b":"__proto__"}}',
    '{"__proto__":1,"b":2}',
    '{"a":1,"__proto__":2}',
  ],
  ['rename', '{"fields":{"a":"b"}}', '{"a":1,"b":2}', '!a: its new name b is taken'],
  ['rename', '{"fields":{"a.b":"c"}}', '{"a":[{"b":1}]}', '!a.b: it cannot be moved into or out of an array'],
  ['rename', '{"fields":{"c":"a.b"}}', '{"a":[],"c":1}', '!c: it cannot be moved into or out of an array'],
  [
    'select',
    '{"fields":["b","a.x","no"]}',
    '{"_id":1,"a":{"x":1},"b":2,"c":3}',
    '{"b":2,"a.x":1,"no":null,"_id":1}',
  ],
  [
    'select',
    '{"fields":["_id","a.x","a.1.x"]}',
    '{"_id":1,"a":[{"x":1},{"x":2},{}]}',
    '{"_id":1,"a.x":[1,2],"a.1.x":2}',
  ],
  [
    'select',
    '{"fields":[{"name":"id","from":"_id"},{"name":"t","join":"|"}]}',
    '{"_id":1,"t":["a",2,null,{"b":1}]}',
    '{"id":1,"t":"a|2||{\\"b\\":1}"}',
  ],
  ['mask', '{"fields":["a","b","c","d"]}', '{"a":"x😀","b":120,"c":null}', '{"a":"**","b":"***","c":null}'],
  [
    'mask',
    '{"fields":["a"],"keepFirst":"1","keepLast":2,"character":"#"}',
    '{"a":["abcdef","abc"]}',
    '{"a":["a###ef","###"]}',
  ],
  [
    'mask',
    '{"fields":["a"],"email":true}',
    '{"a":["ann@x.org","a@x.org","ann","a@x, b c"]}',
    '{"a":["a**@x.org","*@x.org","***","********"]}',
  ],
  [
    'mask',
    '{"fields":["a.m"]}',
    '{"a":[{"m":"x"},[{"m":["y",{"z":"z"}]}]],"a.m":"w"}',
    '{"a":[{"m":"*"},[{"m":["*",{"z":"*"}]}]],"a.m":"*"}',
  ],
  ['mask', '{"fields":["a.1"]}', '{"a":[{"1":"x"},"y","z"]}', '{"a":[{"1":"*"},"*","z"]}'],
  [
    'hash',
    '{"fields":["a","b"],"secret":"none"}',
    '{"a":["é",12,null],"b":{"c":1}}',
    `{"a":["${sha('é')}","${sha('12')}",null],"b":"${sha('{"c":1}')}"}`,
  ],
  [
    'hash',
    '{"fields":["a"],"secret":"k","algorithm":"sha1"}',
    '{"a":"x"}',
    `{"a":"${createHmac('sha1', 'k').update('x').digest('hex')}"}`,
  ],
])('%s %s on %s', async (use, options, document, expected) => {
  const { json, rejections } = await (await open(use, JSON.parse(options))).run([JSON.parse(document)]);
  expect([...json, ...rejections!.map(({ field, reason }) => `!${field}: ${reason}`)]).toEqual([expected]);
});

test.each([
  ['drop', { fields: ['x'] }, {}],
  ['set', { fields: { x: 2 } }, { x: 2 }],
  ['rename', { fields: { x: 'y' } }, { y: 'ab' }],
  ['mask', { fields: ['x'] }, { x: '**' }],
  ['hash', { fields: ['x'], secret: 'none' }, { x: sha('ab') }],
  ['substring', { field: 'x', start: 1, length: 1 }, { x: 'b' }],
])(
  '%s leaves every other byte alone, and edits a deletion that holds its document',
  async (use, options, last) => {
    const { batch, deleted } = await (
      await open(use, options)
    ).run([awkward({ x: 'ab' }), awkward({ x: 'ab' })], { deleted: [1] });
    expect([batch.document(0), batch.document(1)]).toEqual([awkward(last), awkward(last)]);
    expect(deleted).toEqual([0, 1]);
  },
);

test('a batch in which nothing changes is not copied', async () => {
  const { batch, sent } = await (await open('mask', { fields: ['a.b'] })).run([{ a: [{ c: 1 }] }]);
  expect(batch.bytes).toBe(sent.bytes);
});

test('a deletion that cannot be edited goes on as its new key', async () => {
  const { run } = await open('rename', { fields: { _id: 'id', a: 'b' } });
  const result = await run(
    [
      { _id: 1, a: 1, b: 1 },
      { _id: 2, a: 1, b: 1 },
    ],
    { deleted: [1] },
  );
  expect(result).toMatchObject({ json: ['{"id":2}'], deleted: [1], origins: [1], rejections: [{ row: 0 }] });
});

test('nesting past the limit rejects its row', async () => {
  const deep = JSON.parse('['.repeat(300) + ']'.repeat(300));
  const { rejections } = await (await open('mask', { fields: ['a'] })).run([{ a: deep }]);
  expect(rejections![0]!.reason).toContain('more than 256 levels');
});

test('set gives constants their types', async () => {
  const id = '0123456789abcdef01234567';
  const fields = {
    at: { $date: '2026-01-01T00:00:00' },
    n: 5e9,
    d: { $numberDouble: '1' },
    m: { $numberDecimal: '12.50' },
    o: { $oid: id },
  };
  const { run, shape } = await open('set', { fields }, TABLE);
  expect((await run([{}])).rows).toStrictEqual([
    {
      at: new Date('2026-01-01Z'),
      n: long('5000000000'),
      d: new Double(1),
      m: decimal('12.50'),
      o: new ObjectId(id),
    },
  ]);
  expect(listed(shape)).toBe('shop string, id int64, at timestamp, n int64, d double, m decimal, o any');
  expect([shape.schema![2], shape.schema![5]]).toMatchObject([{ scale: 3 }, { precision: 4, scale: 2 }]);
});

describe('shapes', () => {
  test('follow a schema and its key', async () => {
    const after = async (use: string, fields: object, options = {}) => {
      const { shape } = await open(use, { fields, ...options }, TABLE);
      return [shape.key.join(), shape.keyIsDerived ?? false, listed(shape)];
    };
    expect(await after('rename', { shop: 'z', at: 't' })).toEqual([
      'z,id',
      false,
      'z string, id int64, t timestamp',
    ]);
    expect(await after('rename', { at: 'm.at' })).toEqual(['shop,id', false, 'shop string, id int64, m any']);
    expect(await after('drop', ['id'])).toEqual(['', true, 'shop string, at timestamp']);
    expect(await after('mask', ['at'])).toEqual(['shop,id', false, 'shop string, id int64, at string']);
    expect(await after('hash', ['id'], { secret: 'none' })).toEqual([
      'shop,id',
      true,
      'shop string, id string, at timestamp',
    ]);
    expect(await after('select', ['at', { name: 'n', from: 'id' }])).toEqual([
      'shop,n',
      false,
      'at timestamp, n int64',
    ]);
  });

  test('tell what steps did to a stream without a schema', async () => {
    let shape = BY_ID;
    for (const [use, fields] of [
      ['drop', ['a', 'b', 'c.d']],
      ['set', { 'b.x': 1, n: 1, m: 1 }],
      ['rename', { n: 'k' }],
      ['mask', ['m', 'c']],
    ] as const)
      ({ shape } = await open(use, { fields }, shape));
    const types = ['a', 'a.x', 'b', 'b.x', 'c', 'c.d', 'n', 'k', 'k.x', 'm'].map((path) =>
      typeAt(shape, path),
    );
    expect(types.join(' ')).toBe('absent absent any int32 any absent absent int32 absent string');
  });

  test.each([
    ['rename', { fields: { a: 't', t: 'b' } }, ['a'], ['w', 'a', 't', 'b']],
    ['set', { fields: { w: 1 } }, undefined, []],
    ['drop', { fields: ['a'] }, ['a'], ['w']],
    ['select', { fields: [{ name: 'x', from: 'a.b' }] }, ['a.b'], ['a', 'a.b']],
    [
      'filter',
      { where: { $or: [{ a: { $elemMatch: { b: 1 } } }, { $expr: '$c' }] } },
      ['a', 'c'],
      ['w', 'a', 'c'],
    ],
    ['changed', { ignore: ['a'] }, [], undefined],
  ])('%s names what it needs and reads', async (use, options, needed, read) => {
    const { needs, transform } = await open(use, options);
    expect([needs, transform.reads!(['w'])]).toEqual([needed, read]);
  });

  test.each([
    ['mask', ['_id.mail'], BY_ID, 'would give different documents the same key'],
    ['set', { id: 1 }, TABLE, 'would give different documents the same key'],
    ['set', { 'at.x': 1 }, TABLE, 'at has the type timestamp'],
    ['hash', ['_id'], { ...BY_ID, keyTypes: ['number', 'string'] }, 'could collide'],
    ['rename', { _id: 'a.b' }, BY_ID, 'would break up the key'],
    ['rename', { a: '_id' }, BY_ID, 'which exists'],
    ['rename', { id: 'at' }, TABLE, 'which exists'],
    ['select', [{ name: '_id', from: 'a' }], BY_ID, 'would replace the key'],
    ['changed', ['a'], { key: [] }, 'has no key'],
  ])('%s refuses %j', async (use, fields, shape, message) => {
    const options = use === 'hash' ? { fields, secret: 'none' } : { fields };
    await expect(open(use, options, shape)).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringContaining(message),
    });
  });
});

test('a hashed key keeps to one type across tasks, and a deletion gets the same hash', async () => {
  const { run, shape } = await open('hash', { fields: ['_id'], secret: 'none' });
  expect(shape).toMatchObject({ key: ['_id'], keyIsDerived: true, keyTypes: ['string'] });
  expect((await run([{ _id: 1 }])).rows).toEqual([{ _id: sha('1') }]);
  expect(await run([{ _id: '1' }, { _id: long('1') }], { deleted: [1] })).toMatchObject({
    rows: [{ _id: sha('1') }],
    deleted: [1],
    rejections: [{ row: 0, field: '_id', reason: expect.stringContaining('could collide') }],
  });
});

test.each([
  ['drop', { fields: ['a..b'] }, 'fields.0 must be a field'],
  ['rename', { fields: {} }, 'fields must name a field'],
  ['set', { fields: { a: { $oid: 'x' } } }, 'fields.a is not a valid value'],
  ['set', { fields: { a: 2 ** 60 } }, 'loses digits'],
  ['select', { fields: ['a', { name: 'a', from: 'b' }] }, 'fields.1 gives the name a a second time'],
  ['changed', { fields: ['a'], ignore: ['b'] }, 'ignore cannot stand beside'],
])('%s complains of %j', async (use, options, message) => {
  expect(await complaints(use, options)).toContain(message);
});
