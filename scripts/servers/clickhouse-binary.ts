import { fileURLToPath } from 'node:url';
import { firstSource, recentEnough } from './sources.js';

const OLDEST = '24.8';

/** `clickhouse local` opens its ports on request, and lives as long as its query. */
const SERVE_FOREVER = `
  SYSTEM START LISTEN TCP;
  SYSTEM START LISTEN HTTP;
  SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null`;

/** The command line of a ClickHouse server, to which `--config-file` is to be added. */
export function findClickHouse() {
  return firstSource<[string, ...string[]]>(
    'ClickHouse',
    {
      'clickhouse on PATH': async () => [await recentEnough('clickhouse', OLDEST), 'server'],
      'the chdb package': async () => {
        const { libchdbPath } = await import('chdb/libchdb');
        libchdbPath(); // Throws on a platform that chdb has no engine for.
        const main = fileURLToPath(new URL('chdb-main.js', import.meta.url));
        return [process.execPath, main, `--query=${SERVE_FOREVER}`];
      },
    },
    `Install ClickHouse ${OLDEST} or later, or set TEST_CLICKHOUSE_URL to a server for tests.`,
  );
}
