// The way into this folder for a coordinator. Temporal's packages are loaded only for a command that has --temporal.
import type { Loaded } from '../../state/store/revisions.js';
import type { Context } from '../../engine/runtime/context.js';
import type { Fleet } from './worker-pool.js';
import type { TemporalOptions } from '../server.js';

export async function openFleet(context: Omit<Context, 'store'>): Promise<Fleet | undefined> {
  const { temporal } = context.options;
  if (!temporal) return undefined;
  const { requirePackages, serverOf } = await import('../server.js');
  requirePackages('client');
  return (await import('./worker-pool.js')).Fleet.open(serverOf(temporal), context);
}

export async function cancelLeftovers(
  temporal: TemporalOptions,
  streams: readonly Loaded[],
): Promise<number> {
  const { requirePackages, serverOf } = await import('../server.js');
  requirePackages('client');
  return (await import('./orphans.js')).stopLeftovers(serverOf(temporal), streams);
}
