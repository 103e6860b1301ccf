import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import type { Scenario } from '../../support/steps.js';

/** Writes a file beside the test's jobs, and gives its path. */
export function put(s: Scenario, name: string, text: string) {
  const file = join(s.folder, 'jobs', name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

export const graph = (s: Scenario, nodes: object, rest: object = {}) =>
  put(s, 'graph.yaml', stringify({ nodes, ...rest }));

export const source = (s: Scenario, collection = 'orders', rest: object = {}) => ({
  use: 'mongodb',
  url: '${MONGODB_URL}',
  database: s.database,
  collection,
  incremental: { cursor: 'updateDate' },
  ...rest,
});

export const table = (s: Scenario, name: string, inputs: string[], rest: object = {}) => ({
  use: 'clickhouse',
  url: '${CLICKHOUSE_URL}',
  database: s.database,
  table: name,
  inputs,
  ...rest,
});

/** The rows of a JSON Lines file beside the test's jobs. */
export const lines = (s: Scenario, name: string) =>
  readFileSync(join(s.folder, 'jobs', name), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
