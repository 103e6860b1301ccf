import { startClickHouse } from './clickhouse.js';
import { startMongo } from './mongodb.js';
import { allStarted, type Server } from './server-process.js';

type Service = Pick<Server, 'url' | 'stop'>;

/**
 * A MongoDB and a ClickHouse to work in: those that TEST_MONGODB_URL and TEST_CLICKHOUSE_URL name, or new ones.
 * MONGODB_URL and CLICKHOUSE_URL are never read, because they may name production.
 */
export async function startServices() {
  const services = await allStarted([
    givenOr(process.env.TEST_MONGODB_URL, startMongo),
    givenOr(process.env.TEST_CLICKHOUSE_URL, startClickHouse),
  ]);
  return {
    mongodbUrl: services[0]!.url,
    clickhouseUrl: services[1]!.url,
    stop: async () => void (await Promise.all(services.map((service) => service.stop()))),
  };
}

export const SQL_KINDS = ['mysql', 'postgres'] as const;

export type SqlKind = (typeof SQL_KINDS)[number];

/** Likewise for TEST_MYSQL_URL and TEST_POSTGRES_URL. */
export function startSqlService(kind: SqlKind) {
  return kind === 'mysql'
    ? givenOr(process.env.TEST_MYSQL_URL, async () => (await import('./mysql.js')).startMysql())
    : givenOr(process.env.TEST_POSTGRES_URL, async () => (await import('./postgres.js')).startPostgres());
}

async function givenOr(url: string | undefined, start: () => Promise<Service>): Promise<Service> {
  return url ? { url, stop: async () => {} } : start();
}
