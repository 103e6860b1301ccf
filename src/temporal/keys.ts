// Rejects travel by their keys alone.
import { deserialize } from 'bson';
import type { Task } from '../engine/task/protocol.js';

/** Of base64. A heartbeat has room for several. */
const MAX_KEY_LENGTH = 64 * 1024;

/**
 * Whether a reject's key is one by which the source can give its document again. Where there is no such key,
 * the whole row stands in for it, and must not pass through Temporal.
 */
export function canTravel(key: string, { environment, collect }: Task): boolean {
  if (!environment.canLookUp || key.length > MAX_KEY_LENGTH) return false;
  const document = deserialize(Buffer.from(key, 'base64'), { bsonRegExp: true, validation: { utf8: false } });
  return Object.keys(document).every((field) => collect.key.includes(field));
}
