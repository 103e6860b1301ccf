import { SyncError } from '../../src/plugin/index.js';

/** The errors that may pass: a network file system's server is down, or the system has run out of file handles. */
const OUTAGES = ['EIO', 'ESTALE', 'ETIMEDOUT', 'EAGAIN', 'EBUSY', 'EMFILE', 'ENFILE'];

const FIXES: Record<string, string> = {
  ENOSPC: 'Free some space, then run again.',
  EDQUOT: 'Free some space, then run again.',
  EACCES: 'Check the permissions of the file and its folders.',
};

export function errorCode(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? '';
}

export function fileError(error: unknown, verb: 'read' | 'write', name: string): SyncError {
  const known = SyncError.from(error);
  if (known === error) return known;
  const code = errorCode(error);
  const kind = OUTAGES.includes(code) ? 'transient' : 'permanent';
  const fix = FIXES[code] ?? 'Check `path`.';
  return new SyncError(kind, `Cannot ${verb} ${name}: ${known.message}.`, { fix, cause: error });
}

/** A handler for `.catch` that turns a missing file into undefined. */
export function ifMissing(error: unknown): undefined {
  if (errorCode(error) !== 'ENOENT') throw error;
  return undefined;
}
