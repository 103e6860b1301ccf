// POSIX has a `sync` too, and ours may come first on PATH. Scripts that call that one must still flush their disks.
import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { looksLikeJobFile } from './job-argument.js';

const SYSTEM_FLAG = /^(-[df]+|--data|--file-system)$/;

function isSystemForm(args: string[], commands: string[]): boolean {
  if (commands.includes(args[0] ?? '')) return false;
  if (args.some((arg) => SYSTEM_FLAG.test(arg))) return true;
  return args.every((arg) => existsSync(arg) && !looksLikeJobFile(arg));
}

/** Skips every installed copy of Tidemark, which would pass the call on again. */
function findSystemSync(): string | undefined {
  return [...(process.env.PATH ?? '').split(delimiter), '/bin', '/usr/bin']
    .filter(Boolean)
    .map((folder) => join(folder, 'sync'))
    .find((path) => existsSync(path) && !/node_modules|\.js$/.test(realpathSync(path)));
}

/** Runs the system's `sync` if the call has its form, and returns its exit status. */
export function passToSystemSync(args: string[], commands: string[]): number | undefined {
  if (basename(process.argv[1] ?? '') === 'tidemark' || !isSystemForm(args, commands)) return undefined;
  const path = findSystemSync();
  return path === undefined ? undefined : (spawnSync(path, args, { stdio: 'inherit' }).status ?? 1);
}
