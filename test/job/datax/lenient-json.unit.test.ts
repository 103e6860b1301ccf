import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LenientJson } from '../../../src/job/datax/lenient-json.js';
import { References } from '../../../src/job/datax/references.js';
import { load, refusal } from '../files.js';
import { dataxText } from './jobs.js';

const parse = (text: string, parameters = {}) =>
  new LenientJson(text, 'job.json', new References(parameters, false)).parse();

test.each([
  [`{ a: 'it\\'s', 'b': "\\x41\\u00e9\\/" }`, { a: "it's", b: 'Aé/' }],
  ['{ "a": 1 "b": [1 2,, {} {},],, }', { a: 1, b: [1, 2, {}, {}] }],
  ['{ "a": "one\ntwo // no comment" }', { a: 'one\ntwo // no comment' }],
  ['/* a */ { // b\n "a" /* c */ : [ // d\n 1 ] } // e', { a: [1] }],
  ['{ "a": 1, "a": 2 }', { a: 2 }],
  ['{ "password": 007, "n": 9007199254740993 }', { password: '007', n: '9007199254740993' }],
  [
    '{ "query": { "n": 9007199254740993, "x": 1.50 } }',
    { query: { n: { $numberLong: '9007199254740993' }, x: { $numberDouble: '1.50' } } },
  ],
  [
    '{ "transformer": { "where": { "x": 1.50, "n": 9007199254740993 }, "paras": [1.50] } }',
    { transformer: { where: { x: 1.5, n: { $numberLong: '9007199254740993' } }, paras: ['1.50'] } },
  ],
  ['{ "a": ${n}, "b": [${list}, "${trick}"], "c": $flag }', { a: '${n}', b: ['x', 'y', 'p', 'q'], c: true }],
])('reads %s', (text, value) => {
  expect(parse(text, { n: '3', list: '"x","y"', trick: 'p","q', flag: 'true' })).toEqual(value);
});

test.each([
  ['{ "a": "x" +\n "y" }', /job.json:1: /, /cannot join/],
  ['{\n "a": "name = "x"" }', /job.json:2: .* ends in the middle/, /quote/],
  [`{ "a": ['it''s'] }`, /ends in the middle/, /quote/],
  ['{ "a": “x” }', /a value is missing/, /typographic/],
  ['{ "a": "C:\\data" }', /backslash/, /\\\\/],
  ['{ "a": [1 }', /a ] is missing/, /brackets/],
  ['{ "a": hunter2 }', /^job.json:1: a value is not in quotes.$/, /quotes/],
  ['{ "a": 1 } }', /more after/, /brackets/],
  ['{ "a": 1 /* }', /a key is missing/, /comment is not closed/],
])('refuses %s', (text, message, fix) => {
  expect(() => parse(text)).toThrow(
    expect.objectContaining({ message: expect.stringMatching(message), fix: expect.stringMatching(fix) }),
  );
});

test('agrees with JSON, and completes no document that is cut off', () => {
  const value = fc.letrec((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.string({ unit: 'binary' }),
      fc.integer(),
      fc.boolean(),
      fc.array(tie('any')),
      tie('object'),
    ),
    object: fc.dictionary(fc.string(), tie('any'), { maxKeys: 4 }),
  })).object;
  fc.assert(
    fc.property(value, fc.nat(), (given, cut) => {
      const text = JSON.stringify(given);
      expect(parse(text)).toEqual(JSON.parse(text));
      expect(() => parse(text.slice(0, cut % text.length))).toThrow(/^job.json:1: /);
    }),
    { seed: 8, numRuns: 200 },
  );
});

test('a DataX file has the limits of any job, and is told by its key `job`', async () => {
  expect(await refusal(`{ "job": ${'['.repeat(200_000)}`)).toMatch(/more than 64 levels/);
  expect(await refusal(`{ "job": "${'x'.repeat(1 << 20)}" }`)).toMatch(/larger than 1 MiB/);
  expect(await refusal(dataxText({}).slice(0, -9))).toMatch(/job.yaml:\d+: .* cut off/);
  const native =
    '{ reader: { use: mongodb, url: "mongodb://db/a", collection: job }, writer: { use: stdout } }';
  expect((await load(native)).definition.data.reader).toMatchObject({ collection: 'job' });
  expect((await load({ job: Buffer.from(`\ufeff${dataxText({})}`, 'utf16le') })).nodes).toHaveLength(2);
});
