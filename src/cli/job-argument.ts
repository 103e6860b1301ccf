import { existsSync, statSync } from 'node:fs';
import { basename, extname } from 'node:path';
import type { Invocation } from '../engine/run-job.js';
import type { RunOptions } from '../engine/context.js';
import { loadJob } from '../job/load.js';
import { isUrl, nameInUrl } from '../job/remote.js';
import { redactor } from '../job/secrets.js';
import { statePath } from '../job/state-path.js';
import { SyncError } from '../plugin/errors.js';
import type { Call } from './command.js';

export function looksLikeJobFile(argument: string): boolean {
  return isUrl(argument) || /\.(ya?ml|json)$/i.test(argument);
}

/** Otherwise it is a job's name. */
export function isJobFile(argument: string): boolean {
  return looksLikeJobFile(argument) || (statSync(argument, { throwIfNoEntry: false })?.isFile() ?? false);
}

/** What to call a job whose file could not be read. The argument may even be a URL. */
export function jobNameOf(argument: string | undefined): string | null {
  if (argument === undefined) return null;
  if (isUrl(argument)) return nameInUrl(argument);
  return redactor({})(looksLikeJobFile(argument) ? basename(argument, extname(argument)) : argument);
}

/** Loads a job file, for a command that talks to its servers. */
export async function invocationOf(call: Call, file: string, options: RunOptions = {}): Promise<Invocation> {
  const { flags, parameters, terminal, stop } = call;
  // Before it is resolved as a path, after which its password could no longer be told.
  if (/^[\w+:]+:\/\//.test(file) && !isUrl(file))
    throw SyncError.refused(
      `${jobNameOf(file)!} is a URL, not a job file.`,
      '`sync init` writes a job from URLs.',
    );
  if (!isJobFile(file) && !existsSync(file))
    throw SyncError.refused(
      `There is no job file named ${file}.`,
      "This command needs the job's file, and not just its name.",
    );
  const job = await loadJob(file, parameters);
  terminal.begin(job.name);
  return {
    job,
    state: statePath(flags.state, job),
    options: { ...options, stream: flags.stream },
    observer: terminal,
    stop,
  };
}
