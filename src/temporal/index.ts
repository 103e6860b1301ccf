// The way into this folder for a coordinator. Temporal's packages are loaded only for a command that has --temporal.
import type { LoadedState } from '../state/store/revisions.js';
import type { Context } from '../engine/runtime/context.js';
import type { WorkerPool } from './coordinator/worker-pool.js';
import type { TemporalOptions } from './server.js';

export async function openFleet(context: Omit<Context, 'store'>): Promise<WorkerPool | undefined> {
  const { temporal } = context.options;
  if (!temporal) return undefined;
  const { requirePackages, serverOf } = await import('./server.js');
  requirePackages('client');
  return (await import('./coordinator/worker-pool.js')).WorkerPool.open(serverOf(temporal), context);
}

export async function cancelLeftovers(
  temporal: TemporalOptions,
  streams: readonly LoadedState[],
): Promise<number> {
  const { requirePackages, serverOf } = await import('./server.js');
  requirePackages('client');
  return (await import('./coordinator/orphans.js')).stopLeftovers(serverOf(temporal), streams);
}
