// What the engine and the plugins need to know about hosts, and about URLs that may hold a login.
import { BlockList, isIP, isIPv6 } from 'node:net';

/** After the scheme of an http(s) URL: what a parser takes for the login and the host, and then the rest. */
const PARTS = /^\s*https?:[/\\]*([^/\\?#]*)(.*)$/is;
/** A parameter's value that ends like an e-mail address. A host would have a path after it. */
const ADDRESS_IN_QUERY = /(?<==[^&#@]*)@(?=[\w.-]*(&|$))/g;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** `localhost` is the only name that counts, because DNS can point any other name anywhere. */
export function isLoopback(host: string): boolean {
  if (!isIP(host)) return host.toLowerCase() === 'localhost';
  return LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

/** A host as the network takes it. A URL has an IPv6 address in brackets. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

/** An IP address or localhost is no user name, so a colon after it starts a port, and not a password. */
function isPlainlyHost(authority: string): boolean {
  const host = withoutBrackets(authority.replace(/:\d+$/, ''));
  return host === 'localhost' || isIP(host) !== 0;
}

/**
 * Whether an http(s) URL may hold a password with an unescaped / \ ? or #. A parser reads https://bob:12/ab@host/ as
 * port 12 of the host bob. Such a URL must be neither requested nor shown, since both would give the password away.
 */
export function hasAmbiguousLogin(url: string): boolean {
  const [, authority = '', rest = ''] = PARTS.exec(url) ?? [];
  if (isPlainlyHost(authority)) return false;
  const text = rest.replace(
    /^(\/[^?]*)(\?.*)$/s,
    (_, path: string, query: string) => path + query.replace(ADDRESS_IN_QUERY, ''),
  );
  const lastAt = text.lastIndexOf('@');
  return lastAt >= 0 && (authority + text.slice(0, lastAt)).includes(':');
}

export const ESCAPE_LOGIN =
  'percent-encode any / \\ ? or # in a password, and write an @ after the host as %40';
