import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeText } from '../../../src/plugin/index.js';
import { parseExport } from '../../../src/state/store/export.js';

const text = readFileSync(
  new URL('../../plugins/sqlite-state/fixtures/export-2.json', import.meta.url),
  'utf8',
);
const changed = (change: object) => JSON.stringify({ ...JSON.parse(text), ...change });

test('an export survives a byte order mark, other spacing and another order of keys', () => {
  const streams = JSON.parse(text).streams.map((each: object) =>
    Object.fromEntries(Object.entries(each).reverse()),
  );

  expect(parseExport(decodeText(Buffer.from(`\uFEFF${changed({ streams })}`), 'export'), 'export')).toEqual(
    parseExport(text, 'export'),
  );
});

test.each([
  ['cut short', text.slice(0, 200), /cut short/],
  ['of something else', '[]', /not an export/],
  ['from a newer release', changed({ version: 3 }), /format 3, from a newer release/],
  ['from before the first release', changed({ version: 1 }), /format 1, from before the first release/],
  ['missing a part', changed({ streams: [{}] }), /damaged at streams\.0/],
  ['edited by hand', text.replace('false', 'true'), /checksum/],
])('an export that is %s is refused', (_, given, message) => {
  expect(() => parseExport(given, 'export')).toThrow(message);
});
