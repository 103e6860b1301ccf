import * as catalog from '../../plugins/catalog.js';
import { isObject } from '../plugin/json.js';
import type { HookPlugin, ReaderPlugin, WriterPlugin } from '../plugin/plugin.js';
import { nearest } from '../plugin/text.js';
import { type Issue, validate } from './issues.js';
import type { Path } from './source-file.js';

export const loadCollector = catalog.collector;
export const loadSoftDeletes = catalog.softDeletes;
export const loadStore = catalog.store;

interface Plugins {
  reader: ReaderPlugin;
  writer: WriterPlugin;
  hook: HookPlugin;
}

export type NodeKind = keyof Plugins;

export const PLUGINS: { [Kind in NodeKind]: Record<string, () => Promise<Plugins[Kind]>> } = {
  reader: catalog.readers,
  writer: catalog.writers,
  hook: catalog.hooks,
};

/** The keys of a node that are the engine's, and not its plugin's. */
const COMMON_KEYS: Record<NodeKind, string[]> = {
  reader: ['use'],
  writer: ['use'],
  hook: ['use', 'timeout'],
};

export interface ResolvedNode<Kind extends NodeKind> {
  plugin: Plugins[Kind];
  options: unknown;
}

/** Loads the plugin that a node names, and validates the node's other keys with it. */
export async function resolveNode<Kind extends NodeKind>(
  kind: Kind,
  node: unknown,
  issues: Issue[],
  at: Path = [kind],
): Promise<ResolvedNode<Kind> | undefined> {
  if (!isObject(node) || typeof node.use !== 'string') return undefined;
  const { use } = node;
  const known = PLUGINS[kind];
  if (!Object.hasOwn(known, use)) {
    const guess = nearest(use, Object.keys(known));
    const hint = guess ? `did you mean \`${guess}\`?` : `the ${kind}s are ${Object.keys(known).join(', ')}`;
    issues.push({ path: [...at, 'use'], message: `names no ${kind}; ${hint}` });
    return undefined;
  }
  const plugin = await known[use]!();
  const common = COMMON_KEYS[kind];
  const given = Object.fromEntries(Object.entries(node).filter(([key]) => !common.includes(key)));
  const options = validate(plugin.options, given, issues, at, common);
  return options === undefined ? undefined : { plugin, options };
}
