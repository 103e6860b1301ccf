import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from './address.js';
import { type Reply, text } from './reply.js';

/** A Bearer token, or the password of Basic with any user name. */
function offeredToken(authorization = ''): string | undefined {
  const [, scheme, value = ''] = /^(bearer|basic) +(.+)$/i.exec(authorization) ?? [];
  if (scheme?.toLowerCase() === 'bearer') return value;
  return /:(.*)/s.exec(Buffer.from(value, 'base64').toString())?.[1];
}

/** Digests are of one length, so the comparison does not give the token's away. */
function isSame(a: string, b: string): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return timingSafeEqual(digest(a), digest(b));
}

/** The reply to a request that may not see the jobs, or undefined if it may. */
export function denial(headers: IncomingHttpHeaders, token: string | undefined): Reply | undefined {
  if (token === undefined) {
    // Any web site can point its own name at 127.0.0.1, and read through its visitor's browser.
    const host = (headers.host ?? '').replace(/:\d*$/, '').replace(/^\[(.*)\]$/, '$1');
    if (isLoopback(host)) return undefined;
    return text(403, 'Use a loopback address, or start the scheduler with TIDEMARK_TOKEN set.');
  }
  if (isSame(offeredToken(headers.authorization) ?? '', token)) return undefined;
  return text(401, 'Give the token: as a Bearer token, or as the password with any user name.', {
    'www-authenticate': 'Basic realm="Tidemark", charset="UTF-8"',
  });
}
