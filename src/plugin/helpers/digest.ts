import { createHash } from 'node:crypto';

/** The first hexadecimal digits of the SHA-256 of some text or bytes. State and tables store these, so they must not change. */
export function shortHash(content: string | Uint8Array, digits = 16): string {
  return createHash('sha256').update(content).digest('hex').slice(0, digits);
}

/** The `shortHash` of a value's JSON. */
export function jsonHash(value: unknown, digits?: number): string {
  return shortHash(JSON.stringify(value), digits);
}
