import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Double, Int32 } from 'bson';
import { expect, test } from 'vitest';
import type { Shape } from '../../../src/plugin/index.js';
import { testFolder } from '../../support/folder.js';
import { BY_ID, open } from './support.js';
import { awkward, decimal, long } from './values.js';

function script(
  source: string,
  { input = BY_ID, file = 'step.mjs', directory = testFolder(), timeout = 60_000 } = {},
) {
  writeFileSync(join(directory, file), source);
  return open('script', { file, options: { rate: 2 } }, input, { directory, timeout });
}

const reasons = ({ rejections }: { rejections?: { field: string | null; reason: string }[] }) =>
  rejections!.map(({ field, reason }) => `${field}: ${reason}`);

test.each(['(d) => { d.x = 2; return d; }', 'async (d) => ({ x: 0, ...d, list: [...d.list], x: 2 })'])(
  '%s leaves every other byte alone',
  async (body) => {
    const result = await (await script(`export default ${body}`)).run([awkward({ x: 1 })]);
    expect(reasons(result)).toEqual([]);
    expect(result.batch.document(0)).toEqual(awkward({ x: 2 }));
  },
);

test('numbers are plain, and a changed one keeps its type where that holds it', async () => {
  const { run } = await script(`export default (d, { options }) => ({
    _id: d._id, int: d.int + 1, half: d.half / options.rate, long: d.long + 1, double: d.double + 1, big: d.big + 1n,
    money: d.money + 1, isLarge: d.wide > 5, fresh: 2 ** 40, moved: d.inner, list: d.list.slice(1), gone: undefined,
    at: new Date(d.at.setUTCFullYear(2000)),
  })`);
  const inner = { n: long('1') };
  const { rows } = await run([
    {
      _id: 'a',
      int: 1,
      half: 1,
      long: long('1'),
      double: new Double(1),
      big: long('9007199254740993'),
      money: decimal('1.50'),
      wide: decimal('5.5000000000000000000001'),
      inner,
      list: [new Double(1), long('2')],
      at: new Date(0),
    },
  ]);
  expect(rows).toStrictEqual([
    {
      _id: 'a',
      int: new Int32(2),
      half: new Double(0.5),
      long: long('2'),
      double: new Double(2),
      big: long('9007199254740994'),
      money: decimal('2.5'),
      isLarge: true,
      fresh: long(String(2 ** 40)),
      moved: inner,
      list: [long('2')],
      at: new Date('2000-01-01Z'),
    },
  ]);
});

test('null filters, and every mistake rejects its own row', async () => {
  const { run } = await script(`const cases = [
    (d) => d, () => null, () => {}, (d) => [d],
    () => { throw new Error('no'); },
    (d) => ({ _id: 0 }), (d) => ({}), (d) => ({ ...d, a: { b: new Set() } }), (d) => ({ ...d, a: new Date('x') }),
    (d) => Object.assign(d, { a: d }), (d) => d.wide + 1,
  ];
  export default async (d) => cases[d._id](d);`);
  const wide = decimal('1.00000000000000000001');
  const result = await run(Array.from({ length: 11 }, (_, _id) => ({ _id, wide })));
  expect(result.origins).toEqual([0]);
  expect(reasons(result)).toEqual(
    [
      'null: step.mjs returned nothing',
      'null: step.mjs returned an array',
      'null: step.mjs:3: no',
      '_id: step.mjs changed or removed the key',
      '_id: step.mjs changed or removed the key',
      'a.b: the script gave a value that cannot be stored: a Set',
      'a: the script gave a value that cannot be stored: an invalid date',
      'a: the script gave a cycle',
      'null: step.mjs:5: a decimal has too many digits',
    ].map((start) => expect.stringContaining(start)),
  );
});

test('a deletion goes on as its key, and passes through a script that declares one', async () => {
  const keeping = await script('export default () => null');
  expect(await keeping.run([{ _id: 1, mail: 'a@x.org' }], { deleted: [0] })).toMatchObject({
    json: ['{"_id":1}'],
    deleted: [1],
  });

  const { run, shape } = await script(`export const key = ['id'];
    export default ({ _id }, { isDeleted }) => _id === 'null' ? null : { id: _id?.toLowerCase(), isDeleted }`);
  expect(shape).toMatchObject({ key: ['id'], keyIsDerived: true });
  const result = await run([{ _id: 'A' }, { _id: 'B' }, { _id: 'a' }, {}, { _id: 'null' }], {
    deleted: [1, 4],
  });
  expect(result).toMatchObject({
    json: ['{"id":"a","isDeleted":false}', '{"id":"b","isDeleted":true}'],
    deleted: [0, 1],
  });
  expect(reasons(result).join()).toMatch(/the same key.*no value for this field.*null for a deletion/);
});

test('the schema is kept unless the script declares one, and no field is lost outside it', async () => {
  const input: Shape = { key: ['_id'], schema: [{ name: 'at', type: 'timestamp', scale: 6 }] };
  const adding = 'export default (d) => ({ ...d, n: 1 });';
  const kept = await script(adding, { input });
  expect(kept.shape).toMatchObject(input);
  expect(reasons(await kept.run([{ _id: 1 }]))).toEqual([
    expect.stringContaining('n: step.mjs added a field'),
  ]);

  const grown = await script(
    `${adding} export const schema = (old) => [...old, { name: 'n', type: 'int64' }]`,
    { input },
  );
  expect((await grown.run([{ _id: 'a' }])).rows).toStrictEqual([{ _id: 'a', n: long('1') }]);
  const named = await script(`${adding} export const schema = ['n', 'at']`, { input });
  expect(named.shape.schema).toMatchObject([{ name: 'n', type: 'any' }, input.schema![0]]);
});

test('a stateful script has its areas, and another is told to say so', async () => {
  const counting = `export default async (d, { state, shared, run, isRepeat }) => {
    if (!isRepeat) state.set('n', ((await state.get('n')) ?? 0) + 1);
    return { ...d, job: run.job, calls: await shared.update('calls', (n = 0) => n + 1) };
  };`;
  const { run, saved, transform } = await script(`${counting} export const stateful = true;`);
  const { json } = await run([{}, {}, {}], { repeated: [1] });
  expect([transform.stateful, saved.get('n')!.value, json[2]]).toEqual([
    true,
    2,
    '{"job":"orders","calls":3}',
  ]);
  await expect((await script(counting)).run([{}])).rejects.toThrow('does not say that it is stateful');
});

test('a promise that never settles fails the task', async () => {
  const { run } = await script('export default () => new Promise(() => {})', { timeout: 1 });
  await expect(run([{}])).rejects.toMatchObject({ kind: 'transient' });
});

test.each([
  ['step.mjs', 'export default'],
  ['step.cjs', 'module.exports ='],
  ['step.cjs', 'exports.default ='],
])('an edit of %s with `%s` is picked up, and changes the version', async (file, start) => {
  const directory = testFolder();
  const versions = new Set();
  for (const n of [1, 2, 1]) {
    const { run, transform } = await script(`${start} () => ({ n: ${n} })`, { file, directory });
    expect((await run([{}])).json).toEqual([`{"n":${n}}`]);
    versions.add(transform.version);
  }
  expect(versions.size).toBe(2);
});

test.each([
  ['export default (', 'cannot be loaded: step.mjs'],
  ['\nthrow new Error("no")', 'cannot be loaded: step.mjs:2: no'],
  ['export const map = (d) => d', '`default` of step.mjs is wrong: must be a function'],
  ['export default (d) => d; export const key = "id"', '`key` of step.mjs is wrong'],
  [
    'export default (d) => d; export const schema = [{ name: "a", type: "text" }]',
    '`schema.0` of step.mjs is wrong',
  ],
])('%j is refused', async (source, message) => {
  await expect(script(source)).rejects.toMatchObject({
    kind: 'refused',
    message: expect.stringContaining(message),
  });
});

test('a missing module is refused', async () => {
  await expect(open('script', { file: 'no.js' })).rejects.toThrow(/no.js cannot be read \(ENOENT\)/);
});
