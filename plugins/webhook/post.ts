import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { SyncError } from '../../src/plugin/index.js';

const TRANSIENT_STATUSES = new Set([408, 429]);

/** An error holds only a code or a status: the system's words name the host, and a reply may echo the request. */
export async function post(
  url: URL,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<void> {
  const status = await send(url, headers, body, signal).catch((error: unknown) => {
    const { code = 'no reply' } = error as NodeJS.ErrnoException;
    if (/CERT|SIGNATURE/.test(code)) {
      throw new SyncError('permanent', `The receiver's certificate is not trusted: ${code}.`, {
        fix: 'Check the host in `url`, or name its authority in NODE_EXTRA_CA_CERTS.',
      });
    }
    throw new SyncError('transient', `Cannot reach the receiver: ${code}.`, { fix: 'Check its `url`.' });
  });
  if (status >= 200 && status < 300) return;

  const message = `The receiver answered with status ${status}.`;
  if (status >= 500 || TRANSIENT_STATUSES.has(status)) throw new SyncError('transient', message);
  throw new SyncError('permanent', message, {
    fix:
      status < 400 ? 'A redirect is not followed: give the final `url`.' : 'Check its `url` and `headers`.',
  });
}

async function send(
  url: URL,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<number> {
  const request = (url.protocol === 'https:' ? https : http).request(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'User-Agent': 'tidemark', ...headers },
    agent: false,
    signal,
  });
  try {
    // A receiver may answer, and hang up, before it has read the body.
    request.on('error', () => undefined).end(body);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return response.statusCode!;
  } finally {
    request.destroy();
  }
}
