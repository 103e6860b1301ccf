import { createServer } from 'node:http';
import { SQL_KINDS, startSqlService } from '../../scripts/servers/services.js';
import { MissingServerError } from '../../scripts/servers/sources.js';
import { listen } from './listen.js';

export interface SqlOffer {
  url?: string;
  /** Why there is no server. */
  problem?: string;
  /** Whether that is a reason to skip a test, and not to fail it. */
  skips?: boolean;
}

/**
 * Answers `GET /mysql` and `GET /postgres` with an `SqlOffer`. Each server starts when a test first asks for it,
 * so all files share it, and a run that needs none pays nothing.
 */
export async function offerSqlServers() {
  const stops: (() => Promise<void>)[] = [];
  const offers = new Map<string, Promise<SqlOffer>>();

  async function start(kind: (typeof SQL_KINDS)[number]): Promise<SqlOffer> {
    try {
      const service = await startSqlService(kind);
      stops.push(() => service.stop());
      return { url: service.url };
    } catch (error) {
      const problem = (error as Error).message;
      const skips = error instanceof MissingServerError && !process.env.CI;
      if (skips) process.stderr.write(`Skipping the ${kind} tests. ${problem}\n`);
      return { problem, skips };
    }
  }

  const { host, stop } = await listen(
    createServer(async (request, response) => {
      const kind = SQL_KINDS.find((each) => request.url === `/${each}`);
      if (!kind) return void response.writeHead(404).end();
      if (!offers.has(kind)) offers.set(kind, start(kind));
      response.end(JSON.stringify(await offers.get(kind)));
    }),
  );
  return {
    url: `http://${host}`,
    async stop() {
      await Promise.all([stop(), ...offers.values()]);
      await Promise.all(stops.map((each) => each()));
    },
  };
}
