import type { Endpoint } from '../../src/plugin/index.js';

/** Its id tells a table under any of its server's addresses. */
export function isSameEndpoint(a: Endpoint, b: Endpoint): boolean {
  return a.name === b.name && (a.address === b.address || (a.instance !== null && a.instance === b.instance));
}
