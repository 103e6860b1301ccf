// A job's location, which is a local path or an http(s) URL.
import { dirname, posix, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { SyncError } from '../../plugin/errors.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import { isLocalPath } from '../../plugin/helpers/local-path.js';
import { hasAmbiguousLogin } from '../../plugin/helpers/url.js';

const EXTENSION = /\.(ya?ml|json)$/i;
/**
 * The query parameters that may differ between two requests for one job. They are left out of the job's name, under
 * which its state is kept. So this cannot be `isSecretName`: any change to the pattern would make some jobs start over.
 */
export const PER_REQUEST = /pass|secret|token|key|sig|auth|credential|expires|^x-/i;

export function isUrl(location: string): boolean {
  return /^https?:\/\//i.test(location);
}

export function absoluteLocation(location: string): string {
  if (isUrl(location)) return location;
  if (isLocalPath(location)) return resolve(location);
  throw SyncError.refused(
    'A job must be a path on this machine, or an http(s) URL.',
    'Download the job, and give its path.',
  );
}

/** The folder in which a job's relative paths start. */
export function baseDirectory(file: string): string {
  return isUrl(file) ? process.cwd() : dirname(file);
}

export function parseUrl(text: string): URL | undefined {
  return URL.canParse(text) && !hasAmbiguousLogin(text) ? new URL(text) : undefined;
}

/** Gives a URL for messages, without its login and its query, since both may hold secrets. */
export function displayUrl(text: string): string {
  const url = parseUrl(text);
  return url ? url.origin + url.pathname : text.replace(/^(\w+:\/\/)(?:.*@)?([^?#&]*).*$/s, '$1$2');
}

/**
 * Gives a remote job's default name. A URL that ends in a file name gives that name. Any other path, such as /job?id=7,
 * may serve many jobs, so the name gets a hash of the path and the query.
 */
export function jobNameFromUrl(url: string): string {
  const last = unescape(posix.basename(displayUrl(url)));
  if (EXTENSION.test(last) || !parseUrl(url)) return last.replace(EXTENSION, '');
  const { pathname, searchParams } = new URL(url);
  const selecting = [...searchParams].filter(([name]) => !PER_REQUEST.test(name)).sort();
  return `${last}-${jsonHash([pathname, selecting], 8)}`;
}
