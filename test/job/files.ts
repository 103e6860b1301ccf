import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { loadJob } from '../../src/job/load.js';
import { resolveNode } from '../../src/job/plugins/registry.js';
import { fill, type Variables } from '../../src/job/variables.js';
import type { SyncError } from '../../src/plugin/index.js';
import { testFolder } from '../support/folder.js';

/** Nine lines, which end inside `writer`. */
export const JOB = `reader:
  use: mongodb
  url: mongodb://127.0.0.1/shop
  collection: orders
incremental:
  cursor: updateDate
writer:
  use: clickhouse
  url: http://127.0.0.1:8123
`;

type Files = string | Record<string, string | Buffer>;

/** Writes the files, and loads the first. */
export function load(files: Files, variables?: Variables) {
  const folder = testFolder();
  const entries = Object.entries(typeof files === 'string' ? { 'job.yaml': files } : files);
  for (const [name, content] of entries) writeFileSync(join(folder, name), content);
  return loadJob(join(folder, entries[0]![0]), variables);
}

/** One stream's settings, as its plugins get them. */
export async function settings(files: Files, variables?: Variables, stream = 'orders') {
  const job = await load(files, variables);
  const pipeline = await job.pipeline(stream);
  const options = async (kind: 'reader' | 'writer') => {
    const { settings: given, context } = (kind === 'reader' ? pipeline.reader : pipeline.flow.at(-1)!).spec;
    const place = { at: [kind], context };
    return (await resolveNode([kind], fill(given, job.variables, []), [], place))!.options as Record<
      string,
      unknown
    >;
  };
  return {
    ...pipeline,
    flow: undefined,
    name: job.name,
    reader: await options('reader'),
    writer: await options('writer'),
  };
}

/** Why the job is refused, and the fix. */
export async function refusal(files: Files, variables?: Variables) {
  const error = await load(files, variables).then(
    () => expect.unreachable('The job was accepted.'),
    (thrown: SyncError) => thrown,
  );
  expect(error.kind).toBe('refused');
  return `${error.message} ${error.fix ?? ''}`;
}
