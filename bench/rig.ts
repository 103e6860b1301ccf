import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { clickhouseSql } from '../scripts/clickhouse-sql.js';
import { CACHE } from '../scripts/paths.js';
import { startClickHouse } from '../scripts/servers/clickhouse.js';
import { startMongo } from '../scripts/servers/mongodb.js';
import { tempFolder } from '../scripts/tether.js';

export type Rig = Awaited<ReturnType<typeof startRig>>;

/** The benchmark always runs servers of its own, because it measures their processes. */
export async function startRig(cacheGB: number) {
  const mongod = await startMongo({ folder: join(CACHE, 'bench-data'), cacheGB });
  const clickhouse = await startClickHouse().catch(async (error) => {
    await mongod.stop();
    throw error;
  });
  const mongo = new MongoClient(mongod.url);
  const folder = tempFolder('bench');
  return {
    mongod,
    clickhouse,
    mongo,
    sql: clickhouseSql(clickhouse.url),
    folder: folder.path,
    async stop() {
      await mongo.close();
      await Promise.all([mongod.stop(), clickhouse.stop(), folder.remove()]);
    },
  };
}
