import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { JOB_SCHEMA_FILE, jobSchemaText } from '../../scripts/job-schema.js';
import { ROOT } from '../../scripts/paths.js';

const saved = readFileSync(JOB_SCHEMA_FILE, 'utf8');
const accepts = (yaml: string) => z.fromJSONSchema(JSON.parse(saved)).safeParse(parse(yaml)).success;

test('job.schema.json is current (`npm run schema` writes it)', async () => {
  expect(saved).toBe(await jobSchemaText());
});

const NATIVE_JOBS = readdirSync(join(ROOT, 'jobs')).filter((file) => !file.startsWith('datax-'));

test.each(NATIVE_JOBS)('an editor accepts jobs/%s', (file) => {
  expect(accepts(readFileSync(join(ROOT, 'jobs', file), 'utf8'))).toBe(true);
});

test.each([
  ['channels: ${N}', true],
  ['writer: { compression: "${C:-gzip}", onLoss: null }', true],
  ['reader: { collection: null, filter: { a: { $in: [1, 2] } } }', true],
  ['hooks: { afterFailure: [{ use: webhook, url: x, timeout: 5s }], beforeRead: null }', true],
  ['hooks: { beforeRead: { use: command, comand: [ls] } }', false],
  ['transform: [{ use: ./mine.js, anything: 1 }, { use: drop, fields: [a] }]', true],
  ['transform: [{ use: drop, feilds: [a] }]', false],
  ['nodes: { a: { use: drop, input: [b] } }', false],
  ['chanels: 2', false],
  ['channels: many', false],
  ['writer: { compression: zip }', false],
  ['writer: { columns: { a: { form: b } } }', false],
  ['streams: { a: { writer: { tabel: b } } }', false],
])('an editor judges %s as %s', (yaml, isValid) => {
  expect(accepts(yaml)).toBe(isValid);
});
