import { existsSync, statSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { isBundle } from '../bundle/recognize.js';
import type { SnapshotUse } from '../bundle/snapshot.js';
import type { Invocation, RunOptions } from '../engine/commands/session.js';
import { isUrl, jobNameFromUrl } from '../job/file/location.js';
import { type JobHeader, loadJob, loadJobHeader } from '../job/load.js';
import { redactor } from '../job/secrets/redact.js';
import { statePath } from '../job/state-path.js';
import { SyncError } from '../plugin/errors.js';
import type { Call } from './call.js';

/** What --help says of a job argument. */
export const JOB_HELP = {
  file: 'a job file, a bundle or a URL',
  files: 'job files, bundles or URLs',
  orName: "a job's file or name",
  orAll: "a job's file or name (default: every job)",
};

export function looksLikeJobFile(argument: string): boolean {
  return isUrl(argument) || /\.(ya?ml|json)$/i.test(argument);
}

/** An argument that is no job file is a job's name. */
export function isJobFile(argument: string): boolean {
  if (looksLikeJobFile(argument) || isBundle(argument)) return true;
  return statSync(argument, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** Names a job whose file could not be read. A password in the argument is not shown. */
export function guessJobName(argument: string | undefined): string | null {
  if (argument === undefined) return null;
  if (isUrl(argument)) return jobNameFromUrl(argument);
  const shown = redactor({})(argument);
  return looksLikeJobFile(argument) ? basename(shown, extname(shown)) : shown;
}

const importBundles = (): Promise<typeof import('./bundled-job.js')> => import('./bundled-job.js');

/** Loads only as much of a job file or a bundle as is needed to find its state. Returns undefined for a job's name. */
export async function loadHeader(call: Call, argument: string): Promise<JobHeader | undefined> {
  if (isBundle(argument)) return (await importBundles()).loadBundledHeader(call, argument);
  return isJobFile(argument) ? loadJobHeader(argument, call.parameters) : undefined;
}

/** Loads a job file or a bundle, for a command that talks to its servers. A command that changes state must pass `use`. */
export async function loadInvocation(
  call: Call,
  file: string,
  given: RunOptions = {},
  use: SnapshotUse = 'preview',
): Promise<Invocation> {
  const { flags, parameters, terminal, stop } = call;
  // Check this first. Once a URL is resolved as a path, the redactor no longer recognises its password.
  if (/^[\w+:]+:\/\//.test(file) && !isUrl(file))
    throw SyncError.refused(
      `${guessJobName(file)!} is a URL, not a job file.`,
      '`sync init` writes a job from URLs.',
    );
  if (!isJobFile(file) && !existsSync(file))
    throw SyncError.refused(
      `There is no job file named ${file}.`,
      "This command needs the job's file, and not just its name.",
    );
  const options = { ...given, stream: flags.stream };
  if (isBundle(file)) {
    const invocation = await (await importBundles()).loadBundledInvocation(call, file, options, use);
    terminal.begin(invocation.job.name);
    return invocation;
  }
  const job = await loadJob(file, parameters);
  if (use === 'restore')
    throw SyncError.refused(
      `${job.file} is no bundle, and so has no snapshot.`,
      'Leave out --restore-state.',
    );
  terminal.begin(job.name);
  const reloadJob: Invocation['reloadJob'] = () => loadJob(file, parameters);
  return { job, statePath: statePath(flags.state, job), options, observer: terminal, stop, reloadJob };
}
