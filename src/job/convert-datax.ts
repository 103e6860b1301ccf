// `sync convert`: turns a DataX job into a native job file, which runs the same and keeps the same state.
import { realpathSync } from 'node:fs';
import { basename, dirname, extname, isAbsolute, relative, resolve } from 'node:path';
import { stringify } from 'yaml';
import { SyncError } from '../plugin/errors.js';
import { isObject, type JsonObject } from '../plugin/helpers/json.js';
import { isLocalPath } from '../plugin/helpers/local-path.js';
import { isSecretName, meansNoSecret } from '../plugin/helpers/secret-names.js';
import { resolveDraft } from './datax/draft.js';
import { readLayer } from './file/layers.js';
import { absoluteLocation, baseDirectory, isUrl } from './file/location.js';
import { remoteLayer } from './file/remote.js';
import { type Issue, refuseIfInvalid } from './issues.js';
import { mapTexts, type Path } from './json-tree.js';
import { jobFromLayers } from './load.js';
import { HIDDEN, holdsUrlSecret } from './secrets/redact.js';
import type { SourceFile } from './source-file.js';
import { statePathFrom } from './state-path.js';
import { expand, fill, referencesIn, type Variables } from './variables.js';

const PATH_OPTIONS = ['path', 'file', 'tls'];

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
  const key = path[0] === 'hooks' ? String(path.at(-1)) : optionAt(path);
  if (key === 'url') return holdsUrlSecret(replaceVariables(text, HIDDEN));
  return isSecretName(key) && !meansNoSecret(key, text) && replaceVariables(text, '') !== '';
}

/** Replaces each secret that is written in the file with a new variable, and adds a note about it to `notes`. */
function replaceSecrets(data: JsonObject, file: SourceFile, notes: string[]): JsonObject {
  const names = new Map<string, string>();
  return resolveDraft(data, (value, path) => {
    if (!holdsSecret(String(value), path)) return value;
    const { line, key = path } = file.locate(path);
    let name = names.get(key.join());
    if (name === undefined) {
      const parts = path.filter((part) => part !== 'nodes');
      name = parts.join('_').replace(/\W/g, '_').toUpperCase();
      names.set(key.join(), name);
      notes.push(`The secret on line ${line} is now the variable ${name}. Export it, or pass -p ${name}=….`);
    }
    return `\${${name}}`;
  });
}

/** Adjusts the job for being saved in another folder, so that it still finds its files and its state. */
function rebasePaths(data: JsonObject, from: string, to: string): JsonObject {
  if (from === to) return data;
  const rebased = mapTexts(data, (text, path) => {
    const isRelative = isLocalPath(text) && !isAbsolute(text) && !text.startsWith('${');
    return isRelative && PATH_OPTIONS.includes(optionAt(path)) ? relative(to, resolve(from, text)) : text;
  }) as JsonObject;
  const state = statePathFrom(from);
  if (state === statePathFrom(to)) return rebased;
  return { ...rebased, state: { path: relative(to, state), ...(isObject(rebased.state) && rebased.state) } };
}

/** `output` is where the job will be saved. By default that is beside the original. */
export async function convertJob(given: string, parameters: Variables, output?: string): Promise<Converted> {
  const location = absoluteLocation(given);
  const file = await readLayer(location, parameters, true);
  const { path, findings = [], fixed } = file;
  if (!fixed)
    throw SyncError.refused(
      `${path} is no DataX job, since it is not JSON with the key \`job\`.`,
      'A native job needs no conversion.',
    );
  const layer = isUrl(location) ? remoteLayer(file, location) : file;

  // The options can be validated only if all their variables are set.
  const unset: Issue[] = [];
  fill(layer.data, { ...process.env, ...parameters }, unset);
  if (unset.length === 0) await jobFromLayers([layer], parameters);
  else refuseIfInvalid([], [layer]);

  const notes = [
    ...findings.map(({ message, fix }) => `${message} ${fix}`),
    ...fixed.map(
      (name) => `The variable ${name} shapes the job, so its present value is written in its place.`,
    ),
  ];
  const name = typeof layer.data.name === 'string' ? layer.data.name : basename(path, extname(path));
  const from = baseDirectory(isUrl(path) ? path : realpathSync(path));
  const withoutSecrets = replaceSecrets({ name, ...layer.data }, file, notes);
  const data = output ? rebasePaths(withoutSecrets, from, dirname(output)) : withoutSecrets;
  const needed = referencesIn(data).filter(({ fallback, file }) => (fallback ?? file) === undefined);
  const variables = [...new Set(needed.map((each) => each.name))];
  return { name, text: stringify(data, { lineWidth: 0, singleQuote: true }), variables, notes };
}
