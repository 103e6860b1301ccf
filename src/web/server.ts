// The scheduler's read-only HTTP server: the status page, the JSON API and the metrics.
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname } from 'node:path';
import { unescape } from 'node:querystring';
import { redactor } from '../job/secrets/redact.js';
import { SyncError } from '../plugin/errors.js';
import { isLoopback } from '../plugin/helpers/url.js';
import type { SchedulerStatus } from '../schedule/status.js';
import { formatAddress, hasToken, namesLoopback, parseAddress } from './access.js';
import { collectMetrics, METRICS_TYPE } from './metrics.js';
import { readDetail, readOverview } from './reports.js';

const PAGE_FOLDER = new URL('page/', import.meta.url);

const CONTENT_TYPES: Partial<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With these two, the browser refuses to parse any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const COMMON_HEADERS = {
  'content-security-policy': CONTENT_POLICY.join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

interface Reply {
  status: number;
  type: string;
  body: string;
  headers?: Record<string, string>;
}

function text(status: number, line: string, headers?: Reply['headers']): Reply {
  return { status, type: 'text/plain; charset=utf-8', body: `${line}\n`, headers };
}

function json(status: number, value: object): Reply {
  return { status, type: 'application/json', body: `${JSON.stringify(value)}\n` };
}

/** Reads one of the page's files. It opens only names that the folder lists, so a path cannot lead outside. */
async function readAsset(path: string): Promise<Reply | undefined> {
  const name = path === '/' ? 'index.html' : path.slice(1);
  const type = CONTENT_TYPES[extname(name)];
  if (type === undefined || !(await readdir(PAGE_FOLDER)).includes(name)) return undefined;
  return { status: 200, type, body: await readFile(new URL(name, PAGE_FOLDER), 'utf8') };
}

function createRouter(
  scheduler: SchedulerStatus,
  token?: string,
): (request: IncomingMessage) => Promise<Reply> {
  const scrape = collectMetrics(scheduler);

  return async ({ method, url = '', headers }) => {
    if (method !== 'GET' && method !== 'HEAD')
      return text(405, 'This server is read-only.', { allow: 'GET, HEAD' });
    const path = url.replace(/\?.*/, '');
    if (path === '/healthz') return scheduler.isAlive() ? text(200, 'ok') : text(503, 'unavailable');

    if (token === undefined && !namesLoopback(headers.host))
      return text(403, 'Use a loopback address, or start the scheduler with TIDEMARK_TOKEN set.');
    if (token !== undefined && !hasToken(headers.authorization, token))
      return text(401, 'Give the token: as a Bearer token, or as the password with any user name.', {
        'www-authenticate': 'Basic realm="Tidemark", charset="UTF-8"',
      });

    if (path === '/metrics') return { status: 200, type: METRICS_TYPE, body: await scrape() };
    if (path === '/api/jobs') return json(200, await readOverview(scheduler));
    const name = /^\/api\/jobs\/(.+)/.exec(path)?.[1];
    if (name !== undefined) {
      const detail = await readDetail(scheduler, unescape(name));
      return detail ? json(200, detail) : json(404, { error: 'No job of that name is scheduled.' });
    }
    return (await readAsset(path)) ?? text(404, 'Not found. Try /, /metrics, /healthz or /api/jobs.');
  };
}

export interface StatusServer {
  url: string;
  close(): Promise<void>;
}

/**
 * Serves the page, the API and the metrics. `listen` is the text of --listen, and a blank `secret` counts as no token.
 * Throws a `refused` error if it may not or cannot listen.
 */
export async function serve(scheduler: SchedulerStatus, listen: string, secret = ''): Promise<StatusServer> {
  const address = parseAddress(listen);
  // A token that was read from a file tends to end in a newline.
  const token = secret.trim() || undefined;
  if (token === undefined && !isLoopback(address.host)) {
    throw SyncError.refused(
      `--listen ${listen} is open to other machines, so it needs a token.`,
      'Set TIDEMARK_TOKEN, for example to the output of `openssl rand -hex 24`, or listen on 127.0.0.1.',
    );
  }

  const route = createRouter(scheduler, token);
  const server = createServer((request, response) => {
    void route(request)
      .catch((error: unknown) => text(500, redactor({})(SyncError.from(error).message)))
      .then(({ status, type, body, headers }) => {
        const content = { 'content-type': type, 'content-length': Buffer.byteLength(body) };
        // Node leaves the body out of a reply to HEAD.
        response.writeHead(status, { ...COMMON_HEADERS, ...content, ...headers }).end(body);
      });
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw SyncError.refused(
      `Cannot listen on ${formatAddress(address)}: ${code === 'EADDRINUSE' ? 'the port is in use' : message}.`,
      'Give --listen a free port on an address of this machine. Port 0 picks one.',
    );
  }
  // A connection that cannot be accepted, for example when file handles run out, must not stop the scheduler.
  server.on('error', () => undefined);

  return {
    url: `http://${formatAddress({ ...address, port: (server.address() as AddressInfo).port })}`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
