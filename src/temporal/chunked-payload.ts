// Temporal refuses a payload over 2 MB and warns at 256 KB, so a large value travels compressed and in pieces.
import { gunzipSync, gzipSync } from 'node:zlib';
import { SyncError } from '../plugin/errors.js';
import { jsonHash } from '../plugin/helpers/digest.js';
import type { Letters, Parcel } from './protocol.js';

export const PAYLOAD_BYTES = 192 * 1024;
/** A workflow's whole history may hold 50 MB. */
const MOST_PIECES = 128;

export function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Each of the letters is posted by itself. */
export function pack<Value>(value: Value): { parcel: Parcel<Value>; letters: Letters[] } {
  if (sizeOf(value) <= PAYLOAD_BYTES) return { parcel: { value }, letters: [] };
  const text = gzipSync(JSON.stringify(value)).toString('base64');
  const count = Math.ceil(text.length / PAYLOAD_BYTES);
  if (count > MOST_PIECES)
    throw new SyncError('permanent', 'A task is over 24 MiB even when compressed, too large for Temporal.', {
      fix: 'It holds the keys of all stored rejects. Clear some with `sync rejects retry`, or run without --temporal.',
    });
  const digest = jsonHash(text);
  const pieces = Array.from({ length: count }, (_, index) => `piece-${digest}-${index}`);
  const letters = pieces.map((name, index) => ({
    [name]: text.slice(index * PAYLOAD_BYTES, (index + 1) * PAYLOAD_BYTES),
  }));
  return { parcel: { pieces }, letters };
}

export async function unpack<Value>(
  parcel: Parcel<Value>,
  receive: (name: string) => Promise<string>,
): Promise<Value> {
  if ('value' in parcel) return parcel.value;
  let text = '';
  for (const name of parcel.pieces) text += await receive(name);
  return JSON.parse(gunzipSync(Buffer.from(text, 'base64')).toString()) as Value;
}
