// Temporal keeps what it is sent, so a secret must neither be written in a job nor be quoted by a worker.
import { leavesOf } from '../../job/leaves.js';
import { literalOf, spelledSecrets } from '../../job/literal-secrets.js';
import { resolveNode } from '../../job/plugins.js';
import { type Redact, redactor } from '../../job/secrets.js';
import { fill, type Variables } from '../../job/variables.js';
import { isSecretName, type Placed, variablesIn } from './variables.js';

/** What a node's plugin calls secret among its options. */
async function declaredSecrets({ kind, spec }: Placed, variables: Variables): Promise<string[]> {
  const place = { at: [], context: spec.context };
  const node = await resolveNode([kind], fill(spec.settings, variables, []), [], place);
  return node?.plugin.secrets?.(node.options) ?? [];
}

/** Whether its settings spell one out, also as a variable's default. */
export async function hasLiteralSecret(node: Placed, variables: Variables): Promise<boolean> {
  const { settings } = node.spec;
  const redact = redactor({}, await declaredSecrets(node, variables));
  const literals = leavesOf(settings).map(({ text }) => literalOf(text));
  return spelledSecrets(settings).length > 0 || literals.some((text) => redact(text) !== text);
}

/** Knows a worker's own secrets, which its coordinator may not. */
export async function redactorFor(nodes: Placed[], variables: Variables): Promise<Redact> {
  const settings = nodes.map(({ spec }) => spec.settings);
  const named = variablesIn(settings).flatMap((name) => (isSecretName(name) ? (variables[name] ?? []) : []));
  const declared = await Promise.all(nodes.map((node) => declaredSecrets(node, variables)));
  return redactor(fill(settings, variables, []), [...named, ...declared.flat()]);
}
