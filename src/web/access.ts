// Where the status server listens, and who may read from it.
import { createHash, timingSafeEqual } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { SyncError } from '../plugin/errors.js';
import { isLoopback, withoutBrackets } from '../plugin/helpers/url.js';

interface Address {
  host: string;
  port: number;
}

/** Reads `HOST:PORT` or `[IPv6]:PORT`. `PORT` and `:PORT` are on loopback. */
export function parseAddress(text: string): Address {
  const [, ipv6, name, port] = /^(?:(?:\[(.+)\]|([\w.-]+))?:)?(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535 || (ipv6 !== undefined && !isIPv6(ipv6))) {
    throw SyncError.refused(
      `--listen ${text} is not an address.`,
      'Give PORT, HOST:PORT or [IPv6]:PORT, with a port up to 65535, such as 127.0.0.1:9464.',
    );
  }
  return { host: ipv6 ?? name ?? '127.0.0.1', port: Number(port) };
}

export function formatAddress({ host, port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Returns a Bearer token, or the password of Basic authentication with any user name. */
function parseAuthorization(authorization = ''): string | undefined {
  const [, scheme, value = ''] = /^(bearer|basic) +(.+)$/i.exec(authorization) ?? [];
  if (scheme?.toLowerCase() === 'bearer') return value;
  return /:(.*)/s.exec(Buffer.from(value, 'base64').toString())?.[1];
}

/** Compares in constant time. The hashes have one length, so the time does not reveal the token's length either. */
export function hasToken(authorization: string | undefined, token: string): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return timingSafeEqual(digest(parseAuthorization(authorization) ?? ''), digest(token));
}

/** Checks a Host header. Any web site can point its own name at 127.0.0.1, and read through its visitor's browser. */
export function namesLoopback(host = ''): boolean {
  return isLoopback(withoutBrackets(host.replace(/:\d*$/, '')));
}
