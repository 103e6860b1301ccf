import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import { addAction, type Register } from '../command.js';
import { addTemporalFlags, type TemporalFlags, temporalOptions } from '../flags/temporal-flags.js';
import { positiveNumber, repeated } from '../flags/values.js';

interface Flags extends TemporalFlags {
  channels: number;
  directory?: string;
  secrets?: string[];
}

const SECRETS = '/run/secrets';

export const worker: Register = (parent) => {
  const command = parent
    .command('worker')
    .description('run the tasks of jobs that are started with --temporal, until stopped')
    .option('--channels <n>', 'tasks at once', positiveNumber, Math.max(2, availableParallelism()))
    .option(
      '--directory <folder>',
      "where a job's relative paths start (default: its folder on the coordinator)",
    )
    .option(
      '--secrets <folder>',
      `where jobs may read secret files; repeatable (default: ${SECRETS})`,
      repeated,
    );

  addAction<Flags>(addTemporalFlags(command), 'nothing', async ({ flags, parameters, terminal, stop }) => {
    const temporal = temporalOptions(flags);
    if (!temporal) throw SyncError.refused('A worker needs a server.', 'Add --temporal HOST:PORT.');
    if ((flags.stream ?? flags.state) !== undefined)
      throw SyncError.refused(
        'A worker has no state, and takes the tasks of every stream.',
        'Leave out --state and --stream.',
      );
    const { requirePackages, withServerDefaults } = await import('../../temporal/server.js');
    requirePackages('activity', 'client', 'worker', 'workflow');
    const { runWorker } = await import('../../temporal/worker/worker.js');
    await runWorker({
      server: withServerDefaults(temporal),
      channels: flags.channels,
      directory: flags.directory === undefined ? undefined : resolve(flags.directory),
      variables: { ...process.env, ...parameters },
      secretFolders: (flags.secrets ?? [SECRETS]).map((folder) => resolve(folder)),
      log: terminal.log,
      stop,
    });
  });
};
