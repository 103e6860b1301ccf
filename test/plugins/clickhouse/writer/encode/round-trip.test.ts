import { serialize } from 'bson';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { anyDocument, anyValue, SCALARS } from '../../../common/bson/random-bson.js';
import { direct, numbered } from '../../direct.js';
import { essence, readBack } from './read-back.js';

const mostly = (usual: fc.Arbitrary<unknown>) => fc.oneof({ weight: 9, arbitrary: usual }, anyValue);
const number = fc.oneof(SCALARS.int!, SCALARS.int!, SCALARS.long!, SCALARS.double!, SCALARS.decimal!);

/** For each type, a field and an array that mostly have it. Then fields of any name and value. */
const document = fc
  .tuple(
    fc.record(
      Object.fromEntries(
        Object.entries({ ...SCALARS, number }).flatMap(([name, scalar]) => [
          [name, mostly(scalar)],
          [`${name}s`, fc.array(mostly(scalar), { maxLength: 3 })],
        ]),
      ),
      { requiredKeys: [] },
    ),
    anyDocument,
  )
  .map(([typed, loose]) => ({ ...typed, ...loose }));

test.each([1, 2, 3])('random documents read back equal, while the table evolves (seed %i)', async (seed) => {
  const { open, sql } = await direct();
  const documents = numbered(...fc.sample(document, { seed, numRuns: 200 }));
  const write = await open(documents.slice(0, 5), { maxColumns: 70 });

  for (let start = 0; start < documents.length; start += 50)
    expect((await write(documents.slice(start, start + 50))).rejections).toEqual([]);

  expect((await readBack(sql, 't')).map(essence)).toEqual(documents.map(essence));
});

test('the deprecated types, and text that is not UTF-8, are kept', async () => {
  const { load, rows } = await direct();
  const raw = (_id: number, hex: string) => {
    const bytes = Buffer.concat([serialize({ _id }).subarray(0, -1), Buffer.from(`${hex}00`, 'hex')]);
    bytes.writeInt32LE(bytes.length);
    return bytes;
  };
  const id = '11'.repeat(12);

  await load([
    raw(1, '0273000300000061ff00'),
    raw(2, '067300'),
    raw(3, `0c7000020000006300${id}`),
    { _id: 4, s: 'b' },
  ]);

  expect(await rows('hex(s) AS s, p, _extra')).toEqual([
    { s: '61FF', p: null, _extra: '{}' },
    { s: null, p: null, _extra: '{"s":{"$undefined":true}}' },
    { s: null, p: `{"$dbPointer":{"$ref":"c","$id":{"$oid":"${id}"}}}`, _extra: '{}' },
    { s: '62', p: null, _extra: '{}' },
  ]);
});
