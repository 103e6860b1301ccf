import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { condaSources } from './conda.js';
import { freePort, LOOPBACK } from './free-port.js';
import { ServerProcess } from './server-process.js';
import { execute, firstSource, recentEnough } from './sources.js';

const OLDEST = '8.0';

async function onPath() {
  const { stdout } = await execute('mysqld', ['--version']);
  if (stdout.includes('MariaDB')) throw new Error('it is MariaDB');
  return recentEnough('mysqld', OLDEST);
}

/** Small, and never waiting for the disk. */
const settingsIn = (folder: string) => [
  '--no-defaults',
  `--datadir=${join(folder, 'data')}`,
  ...(process.getuid?.() === 0 ? ['--user=root'] : []),
  '--character-set-server=utf8mb4',
  '--collation-server=utf8mb4_0900_ai_ci',
  '--innodb-buffer-pool-size=64M',
  '--innodb-redo-log-capacity=32M',
  '--innodb-doublewrite=OFF',
  '--innodb-flush-method=nosync',
  '--innodb-flush-log-at-trx-commit=2',
  '--innodb-use-native-aio=OFF',
  '--performance-schema=OFF',
  '--skip-log-bin',
];

/** Starts a real MySQL. The URL logs in as `root`, which has no password. */
export async function startMysql() {
  const mysqld = await firstSource(
    'MySQL',
    {
      'mysqld on PATH': onPath,
      ...condaSources({ name: 'mysql-server', version: '8.4', program: 'mysqld' }),
    },
    `Install MySQL ${OLDEST} or later, or micromamba, or set TEST_MYSQL_URL to a server for tests.`,
  );
  const port = await freePort();
  const url = `mysql://root@${LOOPBACK}:${port}`;
  return ServerProcess.start({
    name: 'mysql',
    url,
    initialize: (folder) => execute(mysqld, [...settingsIn(folder), '--initialize-insecure']),
    prepare: (folder) => [
      mysqld,
      ...settingsIn(folder),
      `--bind-address=${LOOPBACK}`,
      `--port=${port}`,
      '--socket=mysql.sock',
      '--mysqlx=OFF',
      '--secure-file-priv=NULL',
    ],
    async answers() {
      await (await createConnection(url)).end();
      return true;
    },
  });
}
