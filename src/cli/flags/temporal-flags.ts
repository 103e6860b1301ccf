import { type Command, Option } from 'commander';
import type { TemporalOptions } from '../../temporal/server.js';
import { SyncError } from '../../plugin/errors.js';
import { timeSpan } from './values.js';

export interface TemporalFlags {
  temporal?: string;
  namespace?: string;
  taskQueue?: string;
  tls?: boolean;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsServerName?: string;
  apiKey?: string;
  workerTimeout?: number;
}

const ADDRESS = /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i;
/** The timeout must be long enough for several heartbeats. */
const LEAST_TIMEOUT = 2000;

export function addTemporalFlags(command: Command): Command {
  const options = [
    new Option('--temporal <host:port>', 'the Temporal server through which workers run the tasks'),
    new Option('--namespace <name>', 'its namespace (default: default)'),
    new Option('--task-queue <name>', 'the queue that runs and workers share (default: tidemark)'),
    new Option('--tls', 'connect with TLS; any --tls-* flag or an API key implies it'),
    new Option('--tls-ca <file>', 'the authority to trust'),
    new Option('--tls-cert <file>', 'a client certificate'),
    new Option('--tls-key <file>', "its private key (default: in the certificate's file)"),
    new Option('--tls-server-name <name>', "the name in the server's certificate"),
    new Option('--api-key <key>', 'an API key; better set as $TEMPORAL_API_KEY, where `ps` does not show it'),
    new Option(
      '--worker-timeout <duration>',
      'when a silent worker or server counts as dead (default: 20s)',
    ).argParser(timeSpan),
  ];
  for (const option of options) command.addOption(option.helpGroup('Temporal:'));
  return command;
}

export function temporalOptions(flags: TemporalFlags): TemporalOptions | undefined {
  const { temporal, namespace, taskQueue, apiKey, workerTimeout: timeout } = flags;
  const tls = { ca: flags.tlsCa, cert: flags.tlsCert, key: flags.tlsKey, serverName: flags.tlsServerName };
  const usesTls = [flags.tls, ...Object.values(tls)].some((each) => each !== undefined);
  if (temporal === undefined) {
    if (!usesTls && (namespace ?? taskQueue ?? apiKey ?? timeout) === undefined) return undefined;
    throw SyncError.refused("Temporal's flags mean nothing without --temporal.", 'Add --temporal HOST:PORT.');
  }
  // The error does not quote the value, because it may be a URL with a password.
  if (!ADDRESS.test(temporal))
    throw SyncError.refused('--temporal takes HOST:PORT, such as localhost:7233.', 'For TLS, add --tls.');
  if (namespace === '' || taskQueue === '')
    throw SyncError.refused('--namespace and --task-queue must not be empty.');
  if (timeout !== undefined && timeout < LEAST_TIMEOUT)
    throw SyncError.refused('--worker-timeout must be at least 2s.');
  const key = apiKey ?? process.env.TEMPORAL_API_KEY;
  return {
    address: /:\d+$/.test(temporal) ? temporal : `${temporal}:7233`,
    namespace,
    taskQueue,
    tls: usesTls ? tls : undefined,
    apiKey: key === '' ? undefined : key,
    timeout,
  };
}
