// The restrictions on a job that comes from a URL.
import { jobError } from '../issues.js';
import type { Path } from '../json-tree.js';
import { isBuiltIn } from '../plugins/registry.js';
import type { SourceFile } from '../source-file.js';
import { escapeVariables } from '../variables.js';
import { jobNameFromUrl } from './location.js';

const RUNS_CODE = ['command', 'script'];
const NODE_KEYS = ['reader.use', 'writer.use', 'transform.*.use', 'nodes.*.use'];
const PLUGIN_KEYS = [
  ...NODE_KEYS,
  ...NODE_KEYS.map((key) => `streams.*.${key}`),
  'hooks.*.use',
  'hooks.*.*.use',
];

/** Finds the values whose path matches a pattern, in which * is any key. */
function findPaths(
  value: unknown,
  [first, ...rest]: string[],
  path: Path = [],
): { path: Path; value: unknown }[] {
  if (first === undefined) return [{ path, value }];
  return Object.entries(typeof value === 'object' ? (value ?? {}) : {})
    .filter(([key]) => first === '*' || key === first)
    .flatMap(([key, item]) => findPaths(item, rest, [...path, key]));
}

/**
 * Gives a remote job its default name. Refuses what only a job on disk may do: extend other files, and run code. This
 * must come before validation, because validation loads the plugins.
 */
export function remoteLayer(file: SourceFile, url: string): SourceFile {
  const { data } = file;
  // A `use` with a variable is refused too, since it could name any plugin.
  const code = PLUGIN_KEYS.flatMap((pattern) => findPaths(data, pattern.split('.'))).filter(
    ({ value }) => typeof value === 'string' && (!isBuiltIn(value) || RUNS_CODE.includes(value)),
  );
  const issues = [
    ...(data.extends === undefined ? [] : [{ path: ['extends'], message: 'builds on other files' }]),
    ...code.map(({ path }) => ({ path, message: 'runs code, or is no built-in plugin' })),
  ].map(({ path, message }) => ({
    path,
    message: `${message}; download such a job, read it, and run the file`,
  }));
  if (issues.length > 0) throw jobError(issues, [file]);
  return { ...file, data: { name: escapeVariables(jobNameFromUrl(url)), ...data } };
}
