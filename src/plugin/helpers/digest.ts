import { createHash } from 'node:crypto';

/** Hexadecimal digits that stand for a JSON value. */
export function digestOf(value: unknown, digits = 16): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, digits);
}
