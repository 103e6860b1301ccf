import { BlockList, isIP, isIPv6 } from 'node:net';
import { SyncError } from '../plugin/errors.js';

export interface Address {
  host: string;
  port: number;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** No name but `localhost` counts, since DNS may point any other wherever it likes. */
export function isLoopback(host: string): boolean {
  if (!isIP(host)) return host.toLowerCase() === 'localhost';
  return LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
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

export function addressText({ host, port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
