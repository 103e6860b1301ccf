// An export is a job's state as one JSON document, to move the job to another machine or keep a backup.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isObject } from '../../plugin/helpers/json.js';
import { jsonChunks } from './json-chunks.js';

export const FORMAT = 'tidemark-state';
export const VERSION = 2;

/** The lists of a stream that may be too long for memory, each with the schema of one item. */
export const LONG_LISTS = {
  rejects: z.object({
    key: z.base64(),
    status: z.enum(['new', 'tolerated', 'dismissed']),
    field: z.string().nullable(),
    reason: z.string(),
    /** Absent in an export of the first release. */
    summary: z.string().nullable().default(null),
    run: z.int().nullable(),
    time: z.int(),
    digest: z.string(),
    document: z.base64(),
  }),
  /** The plugin state. */
  areas: z.object({
    node: z.string(),
    key: z.string(),
    json: z.string().optional(),
    bytes: z.string().optional(),
    expires: z.number().optional(),
  }),
};

/** A replacer for `JSON.stringify`. With sorted keys, a tool that reformats the file does not change the checksum. */
export function sortKeys(_: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The items of each `LongList` in `streams` must have been written with `sortKeys`, and without spaces. */
export async function computeChecksum(
  { streams, shared }: { streams?: unknown; shared?: unknown },
  stop?: AbortSignal,
): Promise<string> {
  const hash = createHash('sha256');
  const content = shared ? [streams, shared] : streams;
  for await (const chunk of jsonChunks(content, { replacer: sortKeys, stop })) hash.update(chunk);
  return hash.digest('hex');
}
