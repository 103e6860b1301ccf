import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createClient, type ClickHouseClient } from '@clickhouse/client';
import { BSON } from 'mongodb';
import { idAt } from '../../scripts/sample/collection.js';
import { DATABASE, type Dataset } from '../dataset.js';
import { measure, type Sample } from '../measure.js';
import type { Rig } from '../rig.js';
import { columnNames, createTable, dropTable, TABLE } from '../table.js';
import { tableFunction } from './table-function.js';

const ROWS_PER_INSERT = 100_000;

/**
 * The time of a client that costs nothing: what the servers spend on the bare reads, in `_id` order, and on
 * inserts of ready-made Native blocks, divided by the cores.
 */
export async function floor(rig: Rig, dataset: Dataset): Promise<Sample> {
  const client = createClient({ url: rig.clickhouse.url });
  await tableFunction(rig, dataset);
  const files = await exportRows(rig, client, dataset);
  await dropTable(rig);
  await createTable(rig, dataset.shape);

  const { mongodCpu } = await measure(rig, () => readRaw(rig, dataset));
  const { clickhouseCpu } = await measure(rig, async () => {
    const query = `INSERT INTO ${TABLE} (${columnNames(dataset.shape)}) FORMAT Native`;
    for (const file of files) {
      const reply = await client.exec({
        query,
        values: createReadStream(file),
        clickhouse_settings: { async_insert: 0, optimize_on_insert: 0 },
      });
      await text(reply.stream);
    }
  });

  await Promise.all([client.close(), ...files.map((file) => rm(file))]);
  return { wall: (mongodCpu + clickhouseCpu) / availableParallelism(), mongodCpu, clickhouseCpu };
}

async function exportRows({ folder }: Rig, client: ClickHouseClient, { shape, size }: Dataset) {
  const files = [];
  for (let start = 0; start < size; start += ROWS_PER_INSERT) {
    const range = `_id >= '${idAt(start)}' AND _id < '${idAt(start + ROWS_PER_INSERT)}'`;
    const query = `SELECT ${columnNames(shape)} FROM ${TABLE} WHERE ${range} ORDER BY _id FORMAT Native`;
    const file = join(folder, `rows-${start}.bin`);
    await pipeline((await client.exec({ query })).stream, createWriteStream(file));
    files.push(file);
  }
  return files;
}

function readRaw({ mongo }: Rig, { collection: { collectionName } }: Dataset) {
  return mongo.withSession(async (session) => {
    let command: BSON.Document = { find: collectionName, hint: { _id: 1 } };
    for (;;) {
      const reply = await mongo.db(DATABASE).command(command, { session, raw: true });
      const { id } = BSON.deserialize(reply.cursor, { raw: true, useBigInt64: true });
      if (id === 0n) return;
      command = { getMore: id, collection: collectionName };
    }
  });
}
