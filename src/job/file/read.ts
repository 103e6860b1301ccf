// Reads the text of a job from a file or an http(s) URL, within limits of size and time.
import { createReadStream } from 'node:fs';
import { unescape } from 'node:querystring';
import { SyncError } from '../../plugin/errors.js';
import { decodeText } from '../../plugin/helpers/decode.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import { ESCAPE_LOGIN } from '../../plugin/helpers/url.js';
import { soleReference } from '../variables.js';
import { displayUrl, isUrl, parseUrl, PER_REQUEST } from './location.js';

const MAX_BYTES = 1024 * 1024;
const TIMEOUT = 30_000;
const MAX_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

export async function readJobText(location: string): Promise<string> {
  return isUrl(location) ? download(location) : decodeJob(await readFile(location), location);
}

/** Stops as soon as it has more than `maxBytes`. A pipe, a device or a server may never stop sending. */
export async function readLimited(stream: AsyncIterable<Uint8Array>, maxBytes = MAX_BYTES): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    if ((length += chunk.length) > maxBytes) break;
  }
  return Buffer.concat(chunks);
}

function readFile(path: string): Promise<Buffer> {
  return readLimited(createReadStream(path)).catch((error: unknown) => {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[String(code)] ?? message;
    throw SyncError.refused(
      `Cannot read the job file ${path}: ${reason}.`,
      'Give the path of a YAML or JSON job file.',
    );
  });
}

function decodeJob(bytes: Buffer, path: string): string {
  if (bytes.length > MAX_BYTES)
    throw SyncError.refused(
      `${path} is larger than 1 MiB.`,
      'Check that it is a job file, or split the job.',
    );
  return decodeText(bytes, path).replace(/\r+\n?/g, '\n');
}

/** A credential that is written as `${NAME}` comes from the environment, where `ps` does not show it. */
function resolveCredential(text: string): string {
  const reference = soleReference(text);
  if (!reference || reference.isBare) return text;
  const value = process.env[reference.name];
  if (value === undefined) throw new Error(`the variable ${reference.name} is not set`);
  return value;
}

/** Fetches a URL. The login is sent only to the first origin, and no redirect may lead from HTTPS to plain HTTP. */
async function followRedirects(first: URL, login: string, signal: AbortSignal): Promise<Response> {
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

async function fetchBytes(given: string, timeout: number): Promise<Buffer> {
  const url = parseUrl(given);
  if (!url) throw new Error(`it is not a valid URL; ${ESCAPE_LOGIN}`);
  const [username, password] = [url.username, url.password].map((each) => resolveCredential(unescape(each)));
  const login = username && Buffer.from(`${username}:${password!}`).toString('base64');
  // Only the values are replaced, since a signed query must otherwise stay exactly as it is.
  url.search = url.search.replace(/(?<=[?&]([^=&]+)=)\$\{\w+\}(?=&|$)/g, (reference, name: string) =>
    PER_REQUEST.test(name) || isSecretName(name)
      ? encodeURIComponent(resolveCredential(reference))
      : reference,
  );
  url.username = url.password = '';
  const response = await followRedirects(url, login ?? '', AbortSignal.timeout(timeout));
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.body ? readLimited(response.body) : Buffer.alloc(0);
}

export async function download(url: string, timeout = TIMEOUT): Promise<string> {
  const cannotFetch = (reason: string): SyncError =>
    SyncError.refused(
      `Cannot fetch the job ${displayUrl(url)}: ${reason}.`,
      'Check the URL, or download the job and give its path.',
    );
  const bytes = await fetchBytes(url, timeout).catch((error: unknown) => {
    const { name, message, cause } = error as Error;
    if (name === 'TimeoutError') throw cannotFetch(`it took more than ${timeout / 1000}s`);
    throw cannotFetch(cause instanceof Error && cause.message ? cause.message : message);
  });
  if (bytes[0] === 0x1f && bytes[1] === 0x8b)
    throw cannotFetch('it is a compressed file, and a bundle cannot be run from a URL');
  const text = decodeJob(bytes, displayUrl(url));
  if (/^\s*</.test(text)) throw cannotFetch('the server sent a web page, and not the file itself');
  return text;
}
