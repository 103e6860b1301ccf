// Preloaded into the CLI, so that a test can name "another host" although its servers listen on loopback only.
// Every name under .test resolves to loopback. Any other name but localhost fails, without a query to DNS.
import dns from 'node:dns';
import { isIP } from 'node:net';

const { lookup } = dns;

dns.lookup = (host, ...rest) => {
  if (host === 'localhost' || isIP(host)) return lookup(host, ...rest);
  if (host.endsWith('.test')) return lookup('127.0.0.1', ...rest);
  process.nextTick(
    rest.at(-1),
    Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), { code: 'ENOTFOUND' }),
  );
};
