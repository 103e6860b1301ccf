// Jobs that are given as an http(s) URL.
import { dirname, posix, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { SyncError } from '../../plugin/errors.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import { isLocalPath } from '../../plugin/helpers/local-path.js';
import { hasAmbiguousLogin } from '../../plugin/helpers/url-login.js';

const EXTENSION = /\.(ya?ml|json)$/i;
/**
 * Parameters that may differ between two requests for one job. They are left out of the job's name, under which its
 * state is kept, so a change to this pattern would make some jobs start over.
 */
export const PER_REQUEST = /pass|secret|token|key|sig|auth|credential|expires|^x-/i;

export function isUrl(location: string): boolean {
  return /^https?:\/\//i.test(location);
}

export function absolute(location: string): string {
  if (isUrl(location)) return location;
  if (isLocalPath(location)) return resolve(location);
  throw SyncError.refused(
    'A job must be a path on this machine, or an http(s) URL.',
    'Download the job, and give its path.',
  );
}

/** Where a job's relative paths start. */
export function directoryOf(file: string): string {
  return isUrl(file) ? process.cwd() : dirname(file);
}

export function parsed(text: string): URL | undefined {
  return URL.canParse(text) && !hasAmbiguousLogin(text) ? new URL(text) : undefined;
}

/** Without its credentials and its query, which may hold some too. */
export function shownUrl(text: string): string {
  const url = parsed(text);
  return url ? url.origin + url.pathname : text.replace(/^(\w+:\/\/)(?:.*@)?([^?#&]*).*$/s, '$1$2');
}

/** A file's name as on disk. Behind any other path, such as /job?id=7, many jobs may lie, so it gets a hash. */
export function nameInUrl(url: string): string {
  const last = unescape(posix.basename(shownUrl(url)));
  if (EXTENSION.test(last) || !parsed(url)) return last.replace(EXTENSION, '');
  const { pathname, searchParams } = new URL(url);
  const selecting = [...searchParams].filter(([name]) => !PER_REQUEST.test(name)).sort();
  return `${last}-${jsonHash([pathname, selecting], 8)}`;
}
