// Temporal keeps what it is sent, so a secret must neither be written in a job nor be quoted by a worker.
import { withoutKeys } from '../job/json-tree.js';
import { type ResolvedNode, resolveNode } from '../job/plugins/registry.js';
import { literalSecrets } from '../job/secrets/literals.js';
import { type Redact, redactor, secretVariables } from '../job/secrets/redact.js';
import { fill, type Variables } from '../job/variables.js';
import type { NamedNode } from './variable-digests.js';

function resolve({ kind, spec }: NamedNode, variables: Variables): Promise<ResolvedNode | undefined> {
  return resolveNode([kind], fill(spec.settings, variables, []), [], { at: [], context: spec.context });
}

/** Whether a secret is written in the node's settings, also as a variable's default. */
export async function hasLiteralSecret(node: NamedNode, variables: Variables): Promise<boolean> {
  const { settings } = node.spec;
  const plugin = (await resolve(node, variables))?.plugin;
  const given = withoutKeys(settings, ['use']);
  return literalSecrets(settings, plugin ? [{ at: [], plugin, given }] : []).length > 0;
}

/** A worker needs a redactor of its own, since it may have secrets that its coordinator does not know. */
export async function createWorkerRedactor(nodes: NamedNode[], variables: Variables): Promise<Redact> {
  const settings = nodes.map(({ spec }) => spec.settings);
  const resolved = await Promise.all(nodes.map((node) => resolve(node, variables)));
  return redactor(fill(settings, variables, []), [
    ...secretVariables(settings, variables),
    ...resolved.flatMap((node) => node?.plugin.secrets?.(node.options) ?? []),
  ]);
}
