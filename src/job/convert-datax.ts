// `sync convert`: turns a DataX job into a native job file, which runs the same and keeps the same state.
import { realpathSync } from 'node:fs';
import { basename, dirname, extname, isAbsolute, relative, resolve } from 'node:path';
import { stringify } from 'yaml';
import { SyncError } from '../plugin/errors.js';
import { isObject, type JsonObject } from '../plugin/helpers/json.js';
import { isLocalPath } from '../plugin/helpers/local-path.js';
import { isSecretName, meansNoSecret } from '../plugin/helpers/secret-names.js';
import { resolveDraft } from './datax/draft.js';
import { translateDatax, type Translation } from './datax/index.js';
import { absoluteLocation, baseDirectory, isUrl, displayUrl } from './file/location.js';
import { parseNative } from './file/native.js';
import { readJobText } from './file/read.js';
import { remoteLayer } from './file/remote.js';
import { type Issue, jobError } from './issues.js';
import type { Path } from './json-tree.js';
import { jobFromLayers } from './load.js';
import { HIDDEN, holdsUrlSecret } from './secrets/redact.js';
import { statePathFrom } from './state-path.js';
import { expand, fill, referencesIn, type Variables } from './variables.js';

interface Converted {
  name: string;
  text: string;
  /** The variables that the native job needs. */
  variables: string[];
  notes: string[];
}

/** A variable with a default stays as it is written, since the default may be a secret too. */
function replaceVariables(text: string, by: string): string {
  return expand(text, ({ fallback }) => (fallback === undefined ? by : undefined));
}

/** The option of a node, or of a block such as `state`, that `path` lies in. */
function optionAt(path: Path): string {
  return String(path[path[0] === 'nodes' || path[0] === 'transform' ? 2 : 1]);
}

function holdsSecret(text: string, path: Path): boolean {
  const isHook = path[0] === 'hooks';
  const key = isHook ? String(path.at(-1)) : optionAt(path);
  if (key === 'url') return holdsUrlSecret(replaceVariables(text, HIDDEN));
  return isSecretName(key) && !meansNoSecret(key, text) && replaceVariables(text, '') !== '';
}

/** Replaces each secret that is written in the file with a new variable, and adds a note about it to `notes`. */
function replaceSecrets(data: JsonObject, file: Translation, notes: string[]): JsonObject {
  const names = new Map<string, string>();
  return resolveDraft(data, (value, path) => {
    if (!holdsSecret(String(value), path)) return value;
    const { line, key = path } = file.locate(path);
    if (!names.has(key.join())) {
      const name = path
        .filter((part) => part !== 'nodes')
        .join('_')
        .replace(/\W/g, '_')
        .toUpperCase();
      names.set(key.join(), name);
      notes.push(`The secret on line ${line} is now the variable ${name}. Export it, or pass -p ${name}=….`);
    }
    return `\${${names.get(key.join())!}}`;
  });
}

/** Adjusts the job for being saved in another folder, so that it still finds its files and its state. */
function rebasePaths(data: JsonObject, from: string, to: string): JsonObject {
  if (from === to) return data;
  const rebased = resolveDraft(data, (value, path) => {
    const isRelative =
      typeof value === 'string' && isLocalPath(value) && !isAbsolute(value) && !value.startsWith('${');
    return isRelative && ['path', 'file', 'tls'].includes(optionAt(path))
      ? relative(to, resolve(from, value))
      : value;
  });
  const state = statePathFrom(from);
  if (state === statePathFrom(to)) return rebased;
  return { ...rebased, state: { path: relative(to, state), ...(isObject(rebased.state) && rebased.state) } };
}

/** `output` is where the job will be saved. By default that is beside the original. */
export async function convertJob(given: string, parameters: Variables, output?: string): Promise<Converted> {
  const location = absoluteLocation(given);
  const path = isUrl(location) ? displayUrl(location) : location;
  const text = await readJobText(location);
  const file = translateDatax(text, path, parameters, { defers: true });
  if (!file) {
    // This throws the syntax error, if the text is not a valid native job either.
    await parseNative(text, path);
    throw SyncError.refused(
      `${path} is no DataX job, since it is not JSON with the key \`job\`.`,
      'A native job needs no conversion.',
    );
  }
  const layer = isUrl(location) ? remoteLayer(file, location) : file;

  // The options can be validated only if all their variables are set.
  const unset: Issue[] = [];
  fill(layer.data, { ...process.env, ...parameters }, unset);
  if (unset.length === 0) await jobFromLayers([layer], parameters);
  else if (layer.mistakes?.length) throw jobError([], [layer]);

  const notes = [
    ...(file.findings ?? []).map(({ message, fix }) => `${message} ${fix}`),
    ...file.fixed.map(
      (name) => `The variable ${name} shapes the job, so its present value is written in its place.`,
    ),
  ];
  const name = typeof layer.data.name === 'string' ? layer.data.name : basename(path, extname(path));
  const from = baseDirectory(isUrl(path) ? path : realpathSync(path));
  const data = rebasePaths(
    replaceSecrets({ name, ...layer.data }, file, notes),
    from,
    output ? dirname(output) : from,
  );
  const needed = referencesIn(data).filter(({ fallback }) => fallback === undefined);
  const variables = [...new Set(needed.map((each) => each.name))];
  return { name, text: stringify(data, { lineWidth: 0, singleQuote: true }), variables, notes };
}
