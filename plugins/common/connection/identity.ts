// How state knows a source or a destination.
import { createHash } from 'node:crypto';

/** Of one that is on no server. It names no host, so that a job's folder can move. */
export const LOCAL_ADDRESS = 'this machine';

/** Short text that changes when the bytes or the JSON do. */
export function digestOf(value: unknown): string {
  const content = value instanceof Uint8Array ? value : JSON.stringify(value);
  return createHash('sha256').update(content).digest('hex').slice(0, 16);
}
