import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Scenario } from '../support/steps.js';

const withSortedKeys = (_: string, value: unknown) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Imports an export that a test has edited. Its checksum is taken over the streams with their keys sorted. */
export async function importEdited(s: Scenario, job: string, exported: { streams: unknown }) {
  const checksum = createHash('sha256')
    .update(JSON.stringify(exported.streams, withSortedKeys))
    .digest('hex');
  writeFileSync(join(s.folder, 'edited.json'), JSON.stringify({ ...exported, checksum }));
  expect((await s.cli(['state', 'import', job, 'edited.json'])).status).toBe(0);
}
