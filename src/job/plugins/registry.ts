// Finds the plugin that a node's `use` names, built-in or external, and validates the node's options.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { hooks, readers, transforms, writers } from '../../../plugins/catalog.js';
import { isObject, type JsonObject } from '../../plugin/helpers/json.js';
import { closestMatch } from '../../plugin/helpers/text.js';
import type { HookPlugin, ReaderPlugin, TransformPlugin, WriterPlugin } from '../../plugin/plugin.js';
import { type Issue, validate } from '../issues.js';
import { mapTexts, type Path, withoutKeys } from '../json-tree.js';
import { importExternal, isPath } from './external.js';

// This is the only file that may import the catalog.
export { loadCollector, loadSoftDeletes, loadSpellingFinder, loadStore } from '../../../plugins/catalog.js';

interface Plugins {
  reader: ReaderPlugin;
  transform: TransformPlugin;
  writer: WriterPlugin;
  hook: HookPlugin;
}

export type NodeKind = keyof Plugins;

export const PLUGINS: { [Kind in NodeKind]: Record<string, () => Promise<Plugins[Kind]>> } = {
  reader: readers,
  transform: transforms,
  writer: writers,
  hook: hooks,
};

export const KINDS = Object.keys(PLUGINS) as NodeKind[];

export interface ResolvedNode<Kind extends NodeKind = NodeKind> {
  use: string;
  plugin: Plugins[Kind];
  options: unknown;
}

/** Where a node stands in its job. */
interface NodePlace {
  at: Path;
  /** The search for an external plugin starts at `code` in a bundle, and otherwise at `directory`. */
  context: { directory: string; code?: string };
  /** The node's keys, besides `use`, that belong to the engine and not to the plugin. */
  common?: string[];
}

function builtInKinds<Kind extends NodeKind>(use: string, kinds: readonly Kind[]): Kind[] {
  return kinds.filter((kind) => Object.hasOwn(PLUGINS[kind], use));
}

export function isBuiltIn(use: string): boolean {
  return builtInKinds(use, KINDS).length > 0;
}

/**
 * Loads the plugins that `use` names, in the order of `kinds`. If there is none, it throws an error whose message
 * continues a sentence that starts with "`use`".
 */
export async function findPlugins<Kind extends NodeKind>(
  kinds: readonly Kind[],
  use: string,
  directory: string,
): Promise<Plugins[Kind][]> {
  const wanted = kinds.length === KINDS.length ? 'plugin' : kinds.join(' or ');
  const builtIn = builtInKinds(use, kinds);
  if (builtIn.length > 0) return Promise.all(builtIn.map((kind) => PLUGINS[kind][use]!()));

  const failsToLoad = (error: unknown): never => {
    throw new Error(`names a module that fails to load: ${String(error).split('\n', 1)[0]!}`);
  };
  const exported = isBuiltIn(use) ? undefined : await importExternal(use, directory).catch(failsToLoad);
  if (!exported) throw new Error(`names no ${wanted}; ${explainMissing(kinds, use, directory)}`);

  const found = kinds.flatMap((kind) => exported.filter((each) => each.kind === kind).slice(0, 1));
  if (found.length === 0)
    throw new Error(
      `names a module that exports no ${wanted}; export an object with \`kind: '${kinds[0]!}'\``,
    );
  const isComplete = ({ create, options }: Record<string, unknown>): boolean =>
    typeof create === 'function' && isObject(options) && '_zod' in options;
  if (!found.every(isComplete))
    throw new Error('names a plugin that lacks `create`, or `options` made with the `z` of tidemark/plugin');
  return found as unknown as Plugins[Kind][];
}

function explainMissing(kinds: readonly NodeKind[], use: string, directory: string): string {
  if (isPath(use)) return `there is no file ${resolve(directory, use)}`;
  const others = builtInKinds(use, KINDS);
  if (others.length > 0) return `${use} is a ${others.join(' or a ')}`;
  if (/\.[cm]?js$/.test(use)) return `for the file of that name, write ./${use}`;
  const known = kinds.flatMap((kind) => Object.keys(PLUGINS[kind]));
  const guess = closestMatch(use, known);
  if (guess) return `did you mean \`${guess}\`?`;
  return `the built-in ones are ${[...new Set(known)].join(', ')}, and no npm package of that name is installed for ${directory}`;
}

/** Loads the plugin that a node names, as the first of `kinds` that it is, and validates the node's other keys. */
export async function resolveNode<Kind extends NodeKind>(
  kinds: readonly Kind[],
  node: unknown,
  issues: Issue[],
  { at, context: { directory, code }, common = [] }: NodePlace,
): Promise<ResolvedNode<Kind> | undefined> {
  if (!isObject(node) || typeof node.use !== 'string') return undefined;
  const { use } = node;
  const [plugin] = await findPlugins(kinds, use, code ?? directory).catch((error: unknown) => {
    issues.push({ path: [...at, 'use'], message: (error as Error).message });
    return [];
  });
  if (!plugin) return undefined;
  const own = ['use', ...common];
  const given = withoutKeys(node as JsonObject, own);
  const options = validate(plugin.options, given, issues, at, own);
  if (options === undefined) return undefined;
  if (code === undefined) return { use, plugin, options };
  const packed = (plugin.files?.(options) ?? []).filter((file) => existsSync(resolve(code, file)));
  // In a bundle, the plugin gets the paths of the unpacked files. The job keeps its original paths, and so its state.
  const relocated = mapTexts(given, (text) => (packed.includes(text) ? resolve(code, text) : text));
  return { use, plugin, options: plugin.options.parse(relocated) };
}
