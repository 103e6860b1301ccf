// Compares endpoints. A place is an address and a name, and an instance is the id of what is there now.
import type { Endpoint } from '../../plugin/reader.js';

export const formatEndpoint = ({ address, name }: Endpoint): string => `${name} on ${address}`;
export const isSameInstance = (a: Endpoint, b: Endpoint): boolean =>
  a.instance != null && a.instance === b.instance;
/** Whether a table or collection was dropped and created again, for two endpoints in the same place. */
export const wasReplaced = (a: Endpoint, b: Endpoint): boolean =>
  a.instance != null && b.instance != null && a.instance !== b.instance;

/** A server may be reached under a new address, as long as it shows the very same collection or table. */
export function isSamePlace(a: Endpoint, b: Endpoint): boolean {
  return a.name === b.name && (a.address === b.address || isSameInstance(a, b));
}

/** Whether both are the very same collection or table. */
export function isSameEndpoint(a: Endpoint, b: Endpoint): boolean {
  return isSamePlace(a, b) && !wasReplaced(a, b);
}
