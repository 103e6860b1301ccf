import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export const execute = promisify(execFile);

/** Its message says what to install, and needs no stack trace. */
export class MissingServerError extends Error {}

/** Tries the sources in order, and returns what the first that works gives. */
export async function firstSource<T>(
  server: string,
  sources: Record<string, () => Promise<T>>,
  remedy: string,
) {
  const failures = [];
  for (const [name, source] of Object.entries(sources)) {
    try {
      return await source();
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      failures.push(`  ${name}: ${code === 'ENOENT' ? 'not found' : message.split('\n')[0]}`);
    }
  }
  throw new MissingServerError([`Found no ${server} to run.`, ...failures, remedy].join('\n'));
}

/** Returns `command` if it runs and its version is `oldest` or later. */
export async function recentEnough(command: string, oldest: string) {
  const { stdout } = await execute(command, ['--version']);
  const version = /\d+\.\d+/.exec(stdout)?.[0] ?? '0';
  if (version.localeCompare(oldest, 'en', { numeric: true }) < 0) {
    throw new Error(`version ${version} is older than ${oldest}`);
  }
  return command;
}
