import { dirname, resolve } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import { isLocalPath } from '../../plugin/helpers/local-path.js';
import { NAMING_KEYS, type SourceFile, TYPED_KEYS } from '../source-file.js';
import type { Variables } from '../variables.js';
import { isUrl, shownUrl } from './location.js';
import { parseNative } from './native.js';
import { readText } from './read.js';
import { remoteLayer } from './remote.js';

const MAX_FILES = 16;

/** Merging these key by key would make a query or a list that neither layer wrote. */
const REPLACED_WHOLE = new Set([...TYPED_KEYS, 'columns']);

/** Here null is the name of a policy, which YAML cannot tell from no value. */
const TAKES_NULL = new Set(['onLoss']);

/**
 * `over` on top of `base`: objects merge, null removes a key, and anything else replaces it. The entries of
 * `streams` are laid over the job later, so their nulls must last until then.
 */
export function merge(base: JsonObject, over: JsonObject, keepsNulls = false, hasNames = false): JsonObject {
  const merged = new Map<string, Json | undefined>(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const below = merged.get(key);
    const option = hasNames ? '' : key;
    if (value === null && !keepsNulls && !TAKES_NULL.has(option)) merged.delete(key);
    else if (isObject(value) && isObject(below) && !REPLACED_WHOLE.has(option))
      merged.set(key, merge(below, value, keepsNulls || option === 'streams', NAMING_KEYS.has(option)));
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

export function mergeLayers(layers: readonly SourceFile[]): JsonObject {
  return layers.reduce<JsonObject>((below, { data }) => merge(below, data), {});
}

/** For data whose text is gone, so that every key is on line 1. */
export function layerOf(path: string, data: JsonObject): SourceFile {
  return { path, data, locate: () => ({ line: 1, depth: 0 }) };
}

/** A native job has no key `job`. The DataX dialect is loaded only for a text that may have one. */
async function parse(text: string, path: string, parameters: Variables): Promise<SourceFile> {
  const mayBeDatax = /^\s*[{/]/.test(text) && /\bjob\b/.test(text);
  const datax = mayBeDatax
    ? (await import('../datax/index.js')).translateDatax(text, path, parameters)
    : undefined;
  return datax ?? parseNative(text, path);
}

/** A job file after the files that it extends, in the order in which they apply. `path` may be a URL. */
export async function readLayers(
  path: string,
  parameters: Variables = {},
  seen: string[] = [],
): Promise<SourceFile[]> {
  if (isUrl(path)) return [remoteLayer(await parse(await readText(path), shownUrl(path), parameters), path)];
  if (seen.push(path) > MAX_FILES) {
    throw SyncError.refused(
      `${seen[0]!} extends itself, or more than ${MAX_FILES} files.`,
      `Check the \`extends\` that leads to ${path}.`,
    );
  }
  const file = await parse(await readText(path), path, parameters);
  const layers: SourceFile[] = [];
  for (const base of [file.data.extends].flat()) {
    if (typeof base !== 'string') continue;
    // A missing file is named in the error, so a mistyped URL with a login must not be taken for one.
    if (!isLocalPath(base) || /:.*@/s.test(base))
      throw SyncError.refused(`${path} extends a URL.`, 'Download that job, and extend the file.');
    for (const layer of await readLayers(resolve(dirname(path), base), parameters, seen)) {
      // An inherited name would make several jobs share one watermark.
      layers.push({ ...layer, data: merge(layer.data, { name: null }) });
    }
  }
  return [...layers, file];
}
