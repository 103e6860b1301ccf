// The state file holds rejected documents as they were read, so only its owner may open it and its side files.
// SQLite gives a new -wal, -shm or -journal file the mode and the owner of the state file. The lock files follow
// the same rule here.
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { SyncError } from '../../src/plugin/index.js';

const GROUP_AND_OTHERS = 0o077;
const READABLE_BY_ALL = 0o004;

export function findLockFolder(stateFile: string): string {
  return `${realpathSync(stateFile)}-locks`;
}

/** Creates the file before SQLite can, because SQLite would let everyone read it. */
export function createStateFile(path: string): void {
  // An existing file must not be opened here: closing it would drop the locks that this process holds on it.
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, '', { flag: 'a', mode: 0o600 });
}

/** Returns the path of the new file. */
export function createLockFile(stateFile: string, name: string): string {
  const { mode, uid, gid } = statSync(stateFile);
  const folder = findLockFolder(stateFile);
  const file = join(folder, name);
  // Whoever may read the state file may also enter the folder.
  mkdirSync(folder, { recursive: true, mode: (mode & 0o666) | ((mode & 0o444) >> 2) });
  writeFileSync(file, '', { flag: 'wx', mode: mode & 0o666 });
  // A run by root must leave nothing that the state file's owner cannot open.
  if (process.geteuid?.() === 0 && uid !== 0)
    for (const path of [folder, file])
      ifPermitted(() => {
        chownSync(path, uid, gid);
      });
  return file;
}

function restrict(path: string): void {
  ifPermitted(() => {
    const { mode } = statSync(path);
    if (mode & GROUP_AND_OTHERS) chmodSync(path, mode & 0o700);
  });
}

function ifPermitted(change: () => void): void {
  try {
    change();
  } catch (error) {
    // The file is gone, another user owns it, or the file system is read-only or has no modes.
    if (!/^(ENOENT|EPERM|EACCES|EROFS|ENOTSUP|ENOSYS)$/.test(String((error as NodeJS.ErrnoException).code)))
      throw error;
  }
}

/** Takes the rights of all other users away from the files that exist, as far as this user may change them. */
export function restrictStateFiles(stateFile: string): void {
  const file = realpathSync(stateFile);
  restrict(file);
  // The mode of a file that another user shares with this one stays, so the side files must stay shared too.
  if (statSync(file).mode & GROUP_AND_OTHERS) return;
  const folder = findLockFolder(file);
  const locks = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  for (const path of [`${file}-wal`, `${file}-shm`, `${file}-journal`, folder, ...locks]) restrict(path);
}

/** Refuses a file that everyone can read and that only another user could make private. */
export function refuseExposedFile(path: string): void {
  const { mode, uid } = statSync(path);
  if (!(mode & READABLE_BY_ALL) || uid === (process.geteuid?.() ?? uid)) return;
  throw SyncError.refused(
    `Every user can read the state file ${path}, which keeps rejected documents. Its mode cannot be changed, because it belongs to the user with id ${uid}.`,
    `Run \`chmod o= ${path}*\` as that user, or name another file with --state.`,
  );
}
