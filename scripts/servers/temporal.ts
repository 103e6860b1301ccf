import { Connection } from '@temporalio/client';
import { condaSources } from './conda.js';
import { freePort, LOOPBACK } from './free-port.js';
import { ServerProcess } from './server-process.js';
import { execute, firstSource } from './sources.js';

/** Starts Temporal's development server, which keeps its workflows across `restart()`. Its `url` is HOST:PORT. */
export async function startTemporal() {
  const temporal = await firstSource(
    'Temporal',
    {
      'temporal on PATH': () => execute('temporal', ['--version']).then(() => 'temporal'),
      ...condaSources({ name: 'temporalio-cli', version: '1.7', program: 'temporal' }),
    },
    "Install Temporal's command line, or micromamba.",
  );
  const port = await freePort();
  const address = `${LOOPBACK}:${port}`;
  return ServerProcess.start({
    name: 'temporal',
    url: address,
    prepare: () => [
      temporal,
      ...['server', 'start-dev', '--headless', '--ip', LOOPBACK, '--port', String(port)],
      // What it has written outlasts a kill of the process, which is all that is asked of it here.
      ...[
        '--db-filename',
        'temporal.db',
        '--sqlite-pragma',
        'journal_mode=WAL',
        '--sqlite-pragma',
        'synchronous=OFF',
      ],
      ...['--log-level', 'error'],
    ],
    async answers() {
      const connection = Connection.lazy({ address, interceptors: [] });
      const queue = { namespace: 'default', taskQueue: { name: 'ready' } };
      await connection
        .withDeadline(Date.now() + 5000, () => connection.workflowService.describeTaskQueue(queue))
        .finally(() => connection.close());
      return true;
    },
  });
}
