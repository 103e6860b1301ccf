// What a job from a URL may not do.
import { jobError } from '../issues.js';
import type { Path } from '../json-tree.js';
import { isBuiltIn } from '../plugins/registry.js';
import type { SourceFile } from '../source-file.js';
import { escaped } from '../variables.js';
import { nameInUrl } from './location.js';

const RUNS_CODE = ['command', 'script'];
const NODE_KEYS = ['reader.use', 'writer.use', 'transform.*.use', 'nodes.*.use'];
const PLUGIN_KEYS = [
  ...NODE_KEYS,
  ...NODE_KEYS.map((key) => `streams.*.${key}`),
  'hooks.*.use',
  'hooks.*.*.use',
];

/** The paths that `pattern` matches in `value`, where * is any key. */
function pathsIn(
  value: unknown,
  [first, ...rest]: string[],
  path: Path = [],
): { path: Path; value: unknown }[] {
  if (first === undefined) return [{ path, value }];
  return Object.entries(typeof value === 'object' ? (value ?? {}) : {})
    .filter(([key]) => first === '*' || key === first)
    .flatMap(([key, item]) => pathsIn(item, rest, [...path, key]));
}

/**
 * Names the job, and refuses what only a job on disk may do: build on other files, and run code. That cannot wait
 * for the other checks, since they load the plugins.
 */
export function remoteLayer(file: SourceFile, url: string): SourceFile {
  const { data } = file;
  // A variable could name any plugin, and is no built-in one.
  const code = PLUGIN_KEYS.flatMap((pattern) => pathsIn(data, pattern.split('.'))).filter(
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
  return { ...file, data: { name: escaped(nameInUrl(url)), ...data } };
}
