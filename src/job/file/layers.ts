// A job's layers are its own file and the files that it extends. This reads and merges them.
import { dirname, resolve } from 'node:path';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import { isLocalPath } from '../../plugin/helpers/local-path.js';
import { jobError } from '../issues.js';
import { NAMING_KEYS, type SourceFile, TYPED_KEYS } from '../source-file.js';
import { secretFilesIn, type Variables } from '../variables.js';
import { displayUrl, isUrl } from './location.js';
import { parseNative } from './native.js';
import { readJobText } from './read.js';
import { remoteLayer } from './remote.js';

const MAX_FILES = 16;
const SECRET_NAME = 'is shown in every log line, so it cannot be a secret from a file; use a ${VARIABLE}';

/** These options are replaced whole. Merging them key by key would make a query or a list that neither layer wrote. */
const REPLACED_WHOLE = new Set([...TYPED_KEYS, 'columns']);

/** In these options `null` is the name of a policy, so it must not remove the key. */
const TAKES_NULL = new Set(['onLoss']);

/**
 * Merges `over` into `base`: objects merge, null removes a key, and any other value replaces the old one. Nulls are
 * kept inside `streams`, because its entries are merged into the job later. `hasNames` says that the keys are names
 * which the user chose, and not options.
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

/** Makes a layer of data that has no text. Every key is reported on line 1. */
export function layerFromData(path: string, data: JsonObject): SourceFile {
  return { path, data, locate: () => ({ line: 1, depth: 0 }) };
}

/**
 * Reads and parses one file of either dialect. `location` may be a URL. With `defers`, the unset variables of a DataX
 * file stay variables.
 */
export async function readLayer(
  location: string,
  parameters: Variables,
  defers = false,
): Promise<SourceFile> {
  const text = await readJobText(location);
  const path = isUrl(location) ? displayUrl(location) : location;
  // The DataX code is loaded only if the text may have the key `job`, which no native job has.
  if (!/^\s*[{/]/.test(text) || !/\bjob\b/.test(text)) return parseNative(text, path);
  const { translateDatax } = await import('../datax/index.js');
  return translateDatax(text, path, parameters, { defers }) ?? parseNative(text, path);
}

/** Reads a job file and the files that it extends, in the order in which they apply. `defers` holds for the job's own. */
export async function readLayers(
  path: string,
  parameters: Variables,
  defers = false,
  seen: string[] = [],
): Promise<SourceFile[]> {
  if (seen.push(path) > MAX_FILES) {
    throw SyncError.refused(
      `${seen[0]!} extends itself, or more than ${MAX_FILES} files.`,
      `Check the \`extends\` that leads to ${path}.`,
    );
  }
  const file = await readLayer(path, parameters, defers);
  if (isUrl(path)) return [remoteLayer(file, path)];
  if (secretFilesIn(file.data.name ?? null).length > 0)
    throw jobError([{ path: ['name'], message: SECRET_NAME }], [file]);
  const layers: SourceFile[] = [];
  for (const base of [file.data.extends].flat().filter((each) => typeof each === 'string')) {
    // The error for a missing file shows its path. So a mistyped URL with a password must not be treated as a file.
    if (!isLocalPath(base) || /:.*@/s.test(base))
      throw SyncError.refused(`${path} extends a URL.`, 'Download that job, and extend the file.');
    layers.push(...(await readLayers(resolve(dirname(path), base), parameters, false, seen)));
  }
  // An inherited name would make several jobs share one watermark.
  return [...layers.map((layer) => ({ ...layer, data: merge(layer.data, { name: null }) })), file];
}
