import { expect, test } from 'vitest';
import { hasLiteralSecret } from '../../../src/engine/temporal/secrets.js';
import type { JsonObject } from '../../../src/plugin/json.js';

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
