// Jobs that are given as an http(s) URL.
import { createHash } from 'node:crypto';
import { dirname, posix, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { SyncError } from '../../plugin/errors.js';
import { isLocalPath } from '../../plugin/helpers/local-path.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import { ESCAPE_LOGIN, hasAmbiguousLogin } from '../../plugin/helpers/url-login.js';
import { jobError } from '../issues.js';
import { jobText, MAX_BYTES } from './read.js';
import { isBuiltIn } from '../plugins/registry.js';
import type { Path, SourceFile } from './native.js';
import { escaped } from '../variables.js';

const TIMEOUT = 30_000;
const MAX_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const EXTENSION = /\.(ya?ml|json)$/i;
/**
 * Parameters that may differ between two requests for one job. They are left out of the job's name, under which its
 * state is kept, so a change to this pattern would make some jobs start over.
 */
const PER_REQUEST = /pass|secret|token|key|sig|auth|credential|expires|^x-/i;

const RUNS_CODE = ['command', 'script'];
const NODE_KEYS = ['reader.use', 'writer.use', 'transform.*.use', 'nodes.*.use'];
const PLUGIN_KEYS = [
  ...NODE_KEYS,
  ...NODE_KEYS.map((key) => `streams.*.${key}`),
  'hooks.*.use',
  'hooks.*.*.use',
];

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

function parsed(text: string): URL | undefined {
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
  return `${last}-${createHash('sha256')
    .update(JSON.stringify([pathname, selecting]))
    .digest('hex')
    .slice(0, 8)}`;
}

/** A credential that is written as `${NAME}` comes from the environment, where `ps` does not show it. */
function credentialOf(text: string): string {
  const name = /^\$\{([A-Za-z_]\w*)\}$/.exec(text)?.[1];
  const value = name === undefined ? text : process.env[name];
  if (value === undefined) throw new Error(`the variable ${name!} is not set`);
  return value;
}

/** Follows redirects. The login goes to the first origin only, and no step may lead from HTTPS to plain HTTP. */
async function request(first: URL, login: string, signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetch(url, {
      headers: login && url.origin === first.origin ? { authorization: `Basic ${login}` } : {},
      redirect: 'manual',
      signal,
    });
    const location = REDIRECT_STATUSES.includes(response.status) && response.headers.get('location');
    if (!location) return response;
    await response.body?.cancel();
    const next = URL.parse(location, url.href);
    if (!next || !isUrl(next.href) || next.username || next.password)
      throw new Error('the server redirected to an address that is no plain http(s) URL');
    if (url.protocol === 'https:' && next.protocol !== 'https:')
      throw new Error('the server redirected to plain HTTP');
    url = next;
  }
  throw new Error('the server redirected too many times');
}

async function get(given: string, timeout: number): Promise<Buffer> {
  const url = parsed(given);
  if (!url) throw new Error(`it is not a valid URL; ${ESCAPE_LOGIN}`);
  const [username, password] = [url.username, url.password].map((each) => credentialOf(unescape(each)));
  const login = username && Buffer.from(`${username}:${password!}`).toString('base64');
  // Only the values are replaced, since a signed query must otherwise stay exactly as it is.
  url.search = url.search.replace(/(?<=[?&]([^=&]+)=)\$\{\w+\}(?=&|$)/g, (reference, name: string) =>
    PER_REQUEST.test(name) || isSecretName(name) ? encodeURIComponent(credentialOf(reference)) : reference,
  );
  url.username = url.password = '';
  const response = await request(url, login ?? '', AbortSignal.timeout(timeout));
  if (!response.ok) throw new Error(`the server answered ${response.status}`);

  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    if ((length += chunk.length) > MAX_BYTES) break;
  }
  return Buffer.concat(chunks);
}

export async function download(url: string, timeout = TIMEOUT): Promise<string> {
  const cannotFetch = (reason: string): SyncError =>
    SyncError.refused(
      `Cannot fetch the job ${shownUrl(url)}: ${reason}.`,
      'Check the URL, or download the job and give its path.',
    );
  const bytes = await get(url, timeout).catch((error: unknown) => {
    const { name, message, cause } = error as Error;
    if (name === 'TimeoutError') throw cannotFetch(`it took more than ${timeout / 1000}s`);
    throw cannotFetch(cause instanceof Error && cause.message ? cause.message : message);
  });
  const text = jobText(bytes, shownUrl(url));
  if (/^\s*</.test(text)) throw cannotFetch('the server sent a web page, and not the file itself');
  return text;
}

/** The paths that `pattern` matches in `value`, where * is any key. */
function pathsIn(
  value: unknown,
  [first, ...rest]: string[],
  path: Path = [],
): { path: Path; value: unknown }[] {
  if (first === undefined) return [{ path, value }];
  return Object.entries(typeof value === 'object' ? (value ?? {}) : {})
    .filter(([key]) => first === '*' || key === first)
    .flatMap(([key, item]) => pathsIn(item, rest, [...path, key]));
}

/**
 * Names the job, and refuses what only a job on disk may do: build on other files, and run code. That cannot wait
 * for the other checks, since they load the plugins.
 */
export function remoteLayer(file: SourceFile, url: string): SourceFile {
  const { data } = file;
  // A variable could name any plugin, and is no built-in one.
  const code = PLUGIN_KEYS.flatMap((pattern) => pathsIn(data, pattern.split('.'))).filter(
    ({ value }) => typeof value === 'string' && (!isBuiltIn(value) || RUNS_CODE.includes(value)),
  );
  const issues = [
    ...(data.extends === undefined ? [] : [{ path: ['extends'], message: 'builds on other files' }]),
    ...code.map(({ path }) => ({ path, message: 'runs code, or is no built-in plugin' })),
  ].map(({ path, message }) => ({
    path,
    message: `${message}; download such a job, read it, and run the file`,
  }));
  if (issues.length > 0) throw jobError(issues, [file]);
  return { ...file, data: { name: escaped(nameInUrl(url)), ...data } };
}
