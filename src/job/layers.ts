import { dirname, resolve } from 'node:path';
import { SyncError } from '../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../plugin/json.js';
import { readSourceFile, type SourceFile } from './source-file.js';

const MAX_FILES = 16;

/** Merging these key by key would make a query or a column list that neither layer wrote. */
const REPLACED_WHOLE = new Set(['filter', 'columns', 'initial']);

/** Here null is the name of a policy, which YAML cannot tell from no value. */
const TAKES_NULL = new Set(['onLoss']);

/**
 * `over` on top of `base`: objects merge, null removes a key, and anything else replaces it. The entries of
 * `streams` are laid over the job later, so their nulls must last until then.
 */
export function merge(base: JsonObject, over: JsonObject, keepsNulls = false): JsonObject {
  const merged = new Map<string, Json | undefined>(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const below = merged.get(key);
    if (value === null && !keepsNulls && !TAKES_NULL.has(key)) merged.delete(key);
    else if (isObject(value) && isObject(below) && !REPLACED_WHOLE.has(key))
      merged.set(key, merge(below, value, keepsNulls || key === 'streams'));
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

/** A job file after the files that it extends, in the order in which they apply. */
export async function readLayers(path: string, seen: string[] = []): Promise<SourceFile[]> {
  if (seen.push(path) > MAX_FILES) {
    throw SyncError.refused(
      `${seen[0]!} extends itself, or more than ${MAX_FILES} files.`,
      `Check the \`extends\` that leads to ${path}.`,
    );
  }
  const file = await readSourceFile(path);
  const layers: SourceFile[] = [];
  for (const base of [file.data.extends].flat()) {
    if (typeof base !== 'string') continue;
    for (const layer of await readLayers(resolve(dirname(path), base), seen)) {
      // An inherited name would make several jobs share one watermark.
      layers.push({ ...layer, data: merge(layer.data, { name: null }) });
    }
  }
  return [...layers, file];
}
