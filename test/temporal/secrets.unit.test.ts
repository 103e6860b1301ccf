import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasLiteralSecret } from '../../src/temporal/secrets.js';
import type { JsonObject } from '../../src/plugin/helpers/json.js';
import { testFolder } from '../support/folder.js';

test.each<[JsonObject, boolean]>([
  [{ url: 'http://me:${PASSWORD}@host', password: '${PASSWORD:-}' }, false],
  [
    { username: 'default', columns: { password: 'String' }, preSql: "CREATE USER u IDENTIFIED BY '${P}'" },
    false,
  ],
  [{ options: { authorization: 'Bearer ${TOKEN}', tokenUrl: 'http://host' } }, false],
  [{ url: ['${FIRST}', 'http://me:x@host'] }, true],
  [{ url: '${URL:-http://host/?password=x}' }, true],
  [{ password: 1234 }, true],
  [{ password: 'half${REST}' }, true],
  [{ options: { apiKey: 'x' } }, true],
  [{ preSql: "CREATE USER u IDENTIFIED BY 'x'" }, true],
])('%j has a secret written in it: %s', async (options, expected) => {
  const spec = {
    settings: { use: 'clickhouse', ...options },
    context: { job: 'job', directory: '.', timeout: 1 },
  };
  expect(await hasLiteralSecret({ name: 'writer', kind: 'writer', spec }, { PASSWORD: 'default' })).toBe(
    expected,
  );
});

test('what only a plugin knows to be a secret is found, also in a default that a variable overrides', async () => {
  const directory = testFolder();
  writeFileSync(
    join(directory, 'lock.mjs'),
    `import { z } from ${JSON.stringify(import.meta.resolve('zod'))};
    export const writer = {
      kind: 'writer', options: z.strictObject({ pin: z.string() }), secrets: ({ pin }) => [pin], create() {},
    };`,
  );
  const holdsOne = (pin: string) => {
    const spec = { settings: { use: './lock.mjs', pin }, context: { job: 'job', directory, timeout: 1 } };
    return hasLiteralSecret({ name: 'writer', kind: 'writer', spec }, { PIN: '9876' });
  };
  expect(await holdsOne('1234')).toBe(true);
  expect(await holdsOne('${PIN:-1234}')).toBe(true);
  expect(await holdsOne('${PIN}')).toBe(false);
});
