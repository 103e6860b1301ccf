// The entry point of this folder. Temporal's packages are optional, so they are loaded only for a command with --temporal.
import type { ExecutorProvider } from '../engine/executors/executor.js';
import type { ConnectContext } from '../engine/inspect/connect.js';
import { fatalFinding } from '../engine/runtime/findings.js';
import type { LoadedState } from '../state/store/revisions.js';
import type { WorkerPool } from './coordinator/worker-pool.js';
import type { TemporalOptions, TemporalServer } from './server.js';

async function loadServer(options: TemporalOptions): Promise<TemporalServer> {
  const { requirePackages, withServerDefaults } = await import('./server.js');
  requirePackages('client');
  return withServerDefaults(options);
}

async function openPool(options: TemporalOptions, context: ConnectContext): Promise<WorkerPool> {
  const server = await loadServer(options);
  return (await import('./coordinator/worker-pool.js')).WorkerPool.open(server, context);
}

/** Runs tasks on the workers of a Temporal server. Returns undefined without `options`. */
export function temporalExecutor(options: TemporalOptions | undefined): ExecutorProvider | undefined {
  if (!options) return undefined;
  return {
    checkStream: async (stream) => (await import('./coordinator/checks.js')).checkForWorkers(stream),

    async check(context) {
      try {
        const pool = await openPool(options, context);
        await pool.close();
        return pool.workers > 0 ? [] : [{ level: 'warning', rule: 'temporal-workers', ...pool.noWorkers }];
      } catch (error) {
        context.stop.throwIfAborted();
        return [fatalFinding('temporal-connection', error)];
      }
    },

    async open(context) {
      const pool = await openPool(options, context);
      return new (await import('./coordinator/executor.js')).TemporalExecutor(pool, context);
    },
  };
}

/** Stops the workflows that a dead coordinator has left running, and returns their number. The caller holds the job's lock. */
export async function cancelOrphans(
  options: TemporalOptions,
  streams: readonly LoadedState[],
): Promise<number> {
  const server = await loadServer(options);
  return (await import('./coordinator/orphans.js')).cancelAllOrphans(server, streams);
}
