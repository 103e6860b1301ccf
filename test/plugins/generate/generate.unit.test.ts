import { expect, test } from 'vitest';
import { reader } from '../../../plugins/generate/index.js';
import { range } from '../../support/steps.js';
import { readAll, told } from '../file/direct.js';

const generate = (options: object, request?: object, channels?: number) =>
  readAll(
    reader.create(reader.options.parse(options), { job: 'job', directory: '', timeout: 1000 }),
    request,
    channels,
  );

test('makes constants and sequences of each type', async () => {
  const columns = [
    { name: 'id', sequence: true },
    { name: 'down', type: 'decimal', sequence: { start: 0, step: -0.25 } },
    { name: 'at', type: 'timestamp', sequence: { start: '2026-01-01 08:00', step: '90s' } },
    { name: 'day', type: 'date', format: 'dd.MM.yyyy', sequence: { start: '28.02.2026' } },
    { name: 'big', type: 'int64', value: '9223372036854775807' },
    { name: 'raw', type: 'bytes', value: 'test' },
    { name: 'text', value: 7 },
    { name: 'none', value: null },
  ];
  const { rows, info } = await generate({ count: 2, columns, key: 'id', timezone: 'Asia/Shanghai' });
  expect(info).toMatchObject({ key: ['id'], schema: columns.map(({ name }) => ({ name })) });
  expect(rows[1]).toEqual({
    id: 2,
    down: '-0.25',
    at: { $date: '2026-01-01T00:01:30Z' },
    day: '2026-03-01',
    big: { $numberLong: '9223372036854775807' },
    raw: { $binary: { base64: 'dGVzdA==', subType: '00' } },
    text: '7',
    none: null,
  });
});

test('random values cover their range with both ends, and keep to their odds', async () => {
  const columns = [
    { name: 'n', type: 'int32', random: [-1, 1] },
    { name: 'word', random: [0, 2] },
    { name: 'day', type: 'date', random: ['2026-01-31', '2026-02-01'] },
    { name: 'flag', type: 'boolean', random: [1, 3] },
  ];
  const { rows } = await generate({ count: 2000, columns });
  const seen = (pick) => [...new Set(rows.map(pick))].sort();
  expect([seen(({ n }) => n), seen(({ word }) => word.length), seen(({ day }) => day)]).toEqual([
    [-1, 0, 1],
    [0, 1, 2],
    ['2026-01-31', '2026-02-01'],
  ]);
  expect(rows.filter(({ flag }) => flag).length / 2000).toBeCloseTo(0.75, 1);
});

test('the rows depend on the seed, and not on tasks or resumes', async () => {
  const options = {
    count: 10_001,
    columns: [
      { name: 'id', sequence: true },
      { name: 'n', type: 'int64', random: [0, 1e15] },
    ],
  };
  const { rows, texts, batches } = await generate(options, {}, 1);
  expect(rows.map(({ id }) => id)).toEqual(range(10_001, 1));
  expect(new Set(rows.map(({ n }) => n)).size).toBe(10_001);
  expect((await generate(options, { batchLimit: { records: 999 } }, 3)).texts).toEqual(texts);
  expect((await generate(options, { position: batches[0].marks.position }, 1)).texts).toEqual(
    texts.slice(10_000),
  );
  expect((await generate({ ...options, count: 1, seed: 1 })).texts[0]).not.toBe(texts[0]);
});

test.each([
  [{ type: 'int32', random: [2, 1] }, /low end is above/],
  [{ type: 'int32', sequence: { start: 2 ** 31 - 1 } }, /last value.*out of the range of int32/],
  [{ type: 'boolean', random: [0, 0] }, /odds/],
  [{ type: 'timestamp', sequence: true }, /needs a `start`/],
  [{ type: 'json', random: [1, 2] }, /cannot be random/],
  [{ random: [1, 1e9] }, /needs lengths/],
])('refuses %j before any row', async (column, message) => {
  expect(await told(generate({ count: 2, columns: [{ name: 'v', ...column }] }))).toMatch(message);
});
