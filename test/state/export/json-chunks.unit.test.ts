import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sortKeys } from '../../../src/state/export/format.js';
import { jsonChunks, LongList } from '../../../src/state/export/json-chunks.js';

class Texts extends LongList {
  constructor(readonly texts: () => string[]) {
    super();
  }
}

test.each([
  { indent: 0, replacer: undefined },
  { indent: 2, replacer: undefined },
  { indent: 0, replacer: sortKeys },
])('the chunks are the text of JSON.stringify, with %o', async ({ indent, replacer }) => {
  const stringify = (value: unknown) => JSON.stringify(value, replacer, indent);
  const members = fc.dictionary(fc.string(), fc.jsonValue());

  await fc.assert(
    fc.asyncProperty(fc.array(fc.jsonValue()), members, async (items, others) => {
      const around = (list: unknown) => ({ z: [{ ...others, list, absent: undefined }, others], 7: list });
      let text = '';
      const value = around(new Texts(() => items.map(stringify)));
      for await (const chunk of jsonChunks(value, { indent, replacer })) text += chunk;

      expect(text).toBe(stringify(around(items)));
    }),
  );
});
