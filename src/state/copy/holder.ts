// Tells whether the process that last held a job is still running it.
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { jsonHash } from '../../plugin/helpers/digest.js';
import type { LockHolder } from '../../plugin/state/store.js';
import type { Copy, HolderRecord } from './records.js';

/** Containers may share a host name and still have process ids of their own. Linux tells that by their namespaces. */
function processNamespace(): string[] {
  try {
    return [readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), readlinkSync('/proc/self/ns/pid')];
  } catch {
    return [];
  }
}

export function machineId(): string {
  return jsonHash([hostname(), ...processNamespace()]);
}

function hasDiedHere({ machine, pid }: HolderRecord): boolean {
  if (machine !== machineId()) return false;
  try {
    // The signal 0 only asks whether the process exists.
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** `ownAuthors` have used this host's state file. That file's own lock tells whether they are still running. */
export function otherLiveHolder({ holder }: Copy, ownAuthors: readonly string[]): LockHolder | undefined {
  if (!holder) return undefined;
  const { author, pid, host, since, timeout, hasEnded } = holder.record;
  // The age is negative if the server's clock was set back.
  const isSilent = Math.abs(holder.age) > timeout;
  const isGone = hasEnded || isSilent || ownAuthors.includes(author) || hasDiedHere(holder.record);
  return isGone ? undefined : { pid, host, since };
}
