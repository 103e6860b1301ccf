import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Observer } from '../../engine/runtime/context.js';
import type { Variables } from '../../job/variables.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { serverError } from '../errors.js';
import type { Start } from '../protocol.js';
import { connectionOptions, identityOf, type TemporalServer, VERSION, workerName } from '../server.js';
import { copySlice, HEARTBEAT } from './activity.js';
import { Sessions } from './sessions.js';

export interface WorkerOptions {
  server: TemporalServer;
  /** Tasks at once. */
  channels: number;
  directory: string | undefined;
  variables: Variables;
  log: Observer['log'];
  stop: AbortSignal;
}

/** Temporal's own warnings become ours, and the signals stay ours. */
function installRuntime(log: Observer['log']): void {
  const logger = new DefaultLogger('WARN', ({ level, message }) => {
    log(level === 'ERROR' ? 'warn' : 'debug', `Temporal: ${message}`);
  });
  const logging = { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } as const;
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
}

/** Takes tasks until `stop`, and then hands back those that it has, after their batches in flight. */
export async function runWorker({
  server,
  channels,
  directory,
  variables,
  log,
  stop,
}: WorkerOptions): Promise<void> {
  const { address, namespace, taskQueue, timeout } = server;
  const refuse = (error: unknown): never => {
    throw serverError(server, error);
  };
  const options = connectionOptions(server);
  installRuntime(log);
  const connection = await NativeConnection.connect(options).catch(refuse);
  const sessions = new Sessions(variables);
  try {
    const client = new Client({ connection, namespace });
    await client
      .withDeadline(Date.now() + timeout, () => client.workflowService.describeNamespace({ namespace }))
      .catch(refuse);
    const context = { name: workerName(), sessions, directory, log };
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      identity: identityOf(channels),
      // A bundle holds one version of the SDK, so it is made here, with the one that is installed.
      workflowsPath: fileURLToPath(new URL('temporal-workflow.js', import.meta.url)),
      activities: { copySlice: (start: Start) => copySlice(start, context) },
      maxConcurrentActivityTaskExecutions: channels,
      // With one poll each, idle workers get tasks in turn.
      maxConcurrentActivityTaskPolls: 1,
      maxHeartbeatThrottleInterval: HEARTBEAT / 2,
      // How long a workflow waits for the worker that last ran its code, which may be dead.
      stickyQueueScheduleToStartTimeout: '1s',
    });
    if (stop.aborted) log('info', 'Stopped before the first task.');
    else
      log(
        'info',
        `Tidemark ${VERSION} takes ${pluralize(channels, 'task')} at once from the queue ${taskQueue} at ${address}.`,
      );
    await worker.runUntil(
      new Promise((resolve) => {
        if (stop.aborted) resolve(undefined);
        stop.addEventListener('abort', resolve);
      }),
    );
  } finally {
    await sessions.close();
    await connection.close();
  }
}
