import { SyncError } from '../../src/plugin/index.js';

/** What a network file system gives while its server is away, and a system that is short of handles. */
const OUTAGES = ['EIO', 'ESTALE', 'ETIMEDOUT', 'EAGAIN', 'EBUSY', 'EMFILE', 'ENFILE'];

const FIXES: Record<string, string> = {
  ENOSPC: 'Free some space, then run again.',
  EDQUOT: 'Free some space, then run again.',
  EACCES: 'Check the permissions of the file and its folders.',
};

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? '';
}

export function fileError(error: unknown, verb: 'read' | 'write', name: string): SyncError {
  const known = SyncError.from(error);
  if (known === error) return known;
  const code = codeOf(error);
  const kind = OUTAGES.includes(code) ? 'transient' : 'permanent';
  const fix = FIXES[code] ?? 'Check `path`.';
  return new SyncError(kind, `Cannot ${verb} ${name}: ${known.message}.`, { fix, cause: error });
}

/** For `.catch`, where a missing file is no error. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}
