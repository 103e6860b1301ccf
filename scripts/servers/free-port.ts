import { randomInt } from 'node:crypto';
import getPort from 'get-port';

export const LOOPBACK = '127.0.0.1';

/** Stays below the ephemeral range, where an outgoing connection could take the port during a restart. */
export function freePort() {
  return getPort({ host: LOOPBACK, port: Array.from({ length: 50 }, () => randomInt(10_000, 32_000)) });
}
