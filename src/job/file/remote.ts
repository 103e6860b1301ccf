// The restrictions on a job that comes from a URL.
import { jobError } from '../issues.js';
import { type Leaf, leavesOf, type Path } from '../json-tree.js';
import { isBuiltIn } from '../plugins/registry.js';
import type { SourceFile } from '../source-file.js';
import { escapeVariables, secretFilesIn } from '../variables.js';
import { jobNameFromUrl } from './location.js';

const RUNS_CODE = ['command', 'script'];
const NODE_KEYS = ['reader.use', 'writer.use', 'transform.*.use', 'nodes.*.use'];
const HOOK_KEYS = ['hooks.*.use', 'hooks.*.*.use'];
const PLUGIN_KEYS = [...NODE_KEYS, ...NODE_KEYS.map((key) => `streams.*.${key}`), ...HOOK_KEYS];
const ADVICE = 'download such a job, read it, and run the file';

/** Finds the texts whose path matches a pattern, in which * is any key. */
function findTexts(value: unknown, [first, ...rest]: string[], path: Path = []): Leaf[] {
  if (first === undefined) return typeof value === 'string' ? [{ path, text: value }] : [];
  return Object.entries(typeof value === 'object' ? (value ?? {}) : {})
    .filter(([key]) => first === '*' || key === first)
    .flatMap(([key, item]) => findTexts(item, rest, [...path, key]));
}

/**
 * Gives a remote job its default name. Refuses what only a job on disk may do: extend other files, read secret
 * files, and run code. This must come before validation, because validation reads those files and loads the plugins.
 */
export function remoteLayer(file: SourceFile, url: string): SourceFile {
  const { data } = file;
  // A `use` with a variable is refused too, since it could name any plugin.
  const issues = PLUGIN_KEYS.flatMap((pattern) => findTexts(data, pattern.split('.')))
    .filter(({ text }) => !isBuiltIn(text) || RUNS_CODE.includes(text))
    .map(({ path }) => ({ path, message: `runs code, or is no built-in plugin; ${ADVICE}` }));
  for (const { path } of leavesOf(data).filter(({ text }) => secretFilesIn(text).length > 0))
    issues.push({ path, message: `has a \${file:…}, which a job from a URL may not read; ${ADVICE}` });
  if (data.extends !== undefined)
    issues.unshift({ path: ['extends'], message: `builds on other files; ${ADVICE}` });
  if (issues.length > 0) throw jobError(issues, [file]);
  return { ...file, data: { name: escapeVariables(jobNameFromUrl(url)), ...data } };
}
