import { fileURLToPath } from 'node:url';
import { DATABASE, type Dataset } from '../dataset.js';
import { measureNode } from '../measure.js';
import type { Rig } from '../rig.js';
import { createTable, TABLE } from '../table.js';

const SCRIPT = fileURLToPath(new URL('driver-script.js', import.meta.url));

/** A script on the two official clients, as a whole process. */
export async function driver(rig: Rig, { shape, collection }: Dataset) {
  await createTable(rig, shape);
  const settings = {
    mongodbUrl: rig.mongod.url,
    database: DATABASE,
    collection: collection.collectionName,
    clickhouseUrl: rig.clickhouse.url,
    table: TABLE,
    columns: shape.columns,
  };
  return (await measureNode(rig, [SCRIPT, JSON.stringify(settings)])).sample;
}
