// Temporal refuses a payload over 2 MB and warns at 256 KB, so a large value is sent compressed and in chunks.
import { gunzipSync, gzipSync } from 'node:zlib';
import { SyncError } from '../plugin/errors.js';
import { jsonHash } from '../plugin/helpers/digest.js';

/** A value itself, or the names of the signals that hold its chunks. */
export type ChunkedPayload<Value> = { value: Value } | { chunks: string[] };

export const PAYLOAD_BYTES = 192 * 1024;
/** A workflow's whole history may hold 50 MB. */
const MAX_CHUNKS = 128;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** `chunks` are by name. The caller sends each in a signal of its own. */
export function pack<Value>(value: Value): {
  payload: ChunkedPayload<Value>;
  chunks: Record<string, string>;
} {
  const chunks: Record<string, string> = {};
  if (jsonBytes(value) <= PAYLOAD_BYTES) return { payload: { value }, chunks };
  const text = gzipSync(JSON.stringify(value)).toString('base64');
  if (text.length > MAX_CHUNKS * PAYLOAD_BYTES)
    throw new SyncError('permanent', 'A task is over 24 MiB even when compressed, too large for Temporal.', {
      fix: 'It holds the keys of all stored rejects. Clear some with `sync rejects retry`, or run without --temporal.',
    });
  const digest = jsonHash(text);
  for (let at = 0; at < text.length; at += PAYLOAD_BYTES)
    chunks[`piece-${digest}-${at / PAYLOAD_BYTES}`] = text.slice(at, at + PAYLOAD_BYTES);
  return { payload: { chunks: Object.keys(chunks) }, chunks };
}

export async function unpack<Value>(
  payload: ChunkedPayload<Value>,
  receive: (name: string) => Promise<string>,
): Promise<Value> {
  if ('value' in payload) return payload.value;
  let text = '';
  for (const name of payload.chunks) text += await receive(name);
  return JSON.parse(gunzipSync(Buffer.from(text, 'base64')).toString()) as Value;
}
