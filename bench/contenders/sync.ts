import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CLI } from '../../scripts/node-process.js';
import { DATABASE, type Dataset } from '../dataset.js';
import { measureNode } from '../measure.js';
import type { Rig } from '../rig.js';
import { TABLE } from '../table.js';

/** Writes a job with default settings and no state yet. */
export async function writeSyncJob(
  rig: Rig,
  { shape, collection }: Dataset,
  { url = rig.clickhouse.url, table = TABLE, settings = {} } = {},
) {
  const columns = Object.fromEntries(shape.columns.map(({ name, from, type }) => [name, { from, type }]));
  const job = {
    ...settings,
    reader: {
      use: 'mongodb',
      url: rig.mongod.url,
      database: DATABASE,
      collection: collection.collectionName,
    },
    incremental: { cursor: 'updateDate' },
    writer: { use: 'clickhouse', url, database: 'default', table, ...(!shape.inferred && { columns }) },
  };
  const file = join(await mkdtemp(join(rig.folder, 'job-')), 'bench.json');
  await writeFile(file, JSON.stringify(job));
  return file;
}

/** The function that it returns measures one run of a new job. */
export async function newSyncJob(...args: Parameters<typeof writeSyncJob>) {
  const [rig] = args;
  const file = await writeSyncJob(...args);
  return async () => {
    const { sample, stdout } = await measureNode(rig, [CLI, 'run', file, '--json']);
    return { sample, written: JSON.parse(stdout).written as number };
  };
}

/** A first load by the `sync` command. */
export async function sync(rig: Rig, dataset: Dataset, url?: string) {
  const run = await newSyncJob(rig, dataset, { url });
  return (await run()).sample;
}
