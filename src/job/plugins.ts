import * as catalog from '../../plugins/catalog.js';
import { isObject, type JsonObject } from '../plugin/json.js';
import type { ReaderPlugin, WriterPlugin } from '../plugin/plugin.js';
import { nearest } from '../plugin/text.js';
import { type Issue, validate } from './issues.js';
import type { Path } from './source-file.js';

export const loadCollector = catalog.collector;
export const loadStore = catalog.store;

interface Plugins {
  reader: ReaderPlugin;
  writer: WriterPlugin;
}

export type NodeKind = keyof Plugins;

export const PLUGINS: { [Kind in NodeKind]: Record<string, () => Promise<Plugins[Kind]>> } = {
  reader: catalog.readers,
  writer: catalog.writers,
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
  const { use, ...given } = node as JsonObject & { use: string };
  const known = PLUGINS[kind];
  if (!Object.hasOwn(known, use)) {
    const guess = nearest(use, Object.keys(known));
    const hint = guess ? `did you mean \`${guess}\`?` : `the ${kind}s are ${Object.keys(known).join(', ')}`;
    issues.push({ path: [...at, 'use'], message: `names no ${kind}; ${hint}` });
    return undefined;
  }
  const plugin = await known[use]!();
  const options = validate(plugin.options, given, issues, at);
  return options === undefined ? undefined : { plugin, options };
}
