// Temporal keeps what it is sent, so a secret must neither be written in a job nor be quoted by a worker.
import { resolveNode } from '../../job/plugins.js';
import { type Redact, redactor } from '../../job/secrets.js';
import { fill, REFERENCE, type Variables } from '../../job/variables.js';
import { isObject, type Json } from '../../plugin/json.js';
import { isSecretName, type Placed, variablesIn } from './variables.js';

const SECRET_OPTION = /(passw(or)?d|passphrase|secret|token|(api|access|private).?key|authorization)$/i;
/** Below these, keys name the user's own fields. */
const OF_FIELDS = /^(columns|fields|filter|projection|where|routes|clear)$/;
const IN_STATEMENT = /\b(identified( with \w+)? by|password)[ =]+'(?!\*\*\*')[^']/i;

/** What a node's plugin calls secret among its options. */
async function declaredSecrets({ kind, spec }: Placed, variables: Variables): Promise<string[]> {
  const place = { at: [], context: spec.context };
  const node = await resolveNode([kind], fill(spec.settings, variables, []), [], place);
  return node?.plugin.secrets?.(node.options) ?? [];
}

/** Whether its settings spell one out, also as a variable's default. */
export async function hasLiteralSecret(node: Placed, variables: Variables): Promise<boolean> {
  const declared = await declaredSecrets(node, variables);
  const redact = redactor({}, declared);
  const holds = (value: Json | undefined, isSecret: boolean, ofFields: boolean): boolean => {
    if (Array.isArray(value)) return value.some((item) => holds(item, isSecret, ofFields));
    if (isObject(value))
      return Object.entries(value).some(([key, item]) =>
        holds(item, !ofFields && SECRET_OPTION.test(key), ofFields || OF_FIELDS.test(key)),
      );
    if (typeof value !== 'string' && typeof value !== 'number') return false;
    const text = String(value).replace(REFERENCE, (_, _name, fallback?: string) =>
      fallback?.length ? fallback : '***',
    );
    const isSpelled = isSecret && /\w/.test(text.replace(/^(Bearer|Basic) /, ''));
    return isSpelled || redact(text) !== text || IN_STATEMENT.test(text);
  };
  return holds(node.spec.settings, false, false);
}

/** Knows a worker's own secrets, which its coordinator may not. */
export async function redactorFor(nodes: Placed[], variables: Variables): Promise<Redact> {
  const settings = nodes.map(({ spec }) => spec.settings);
  const named = variablesIn(settings).flatMap((name) => (isSecretName(name) ? (variables[name] ?? []) : []));
  const declared = await Promise.all(nodes.map((node) => declaredSecrets(node, variables)));
  return redactor(fill(settings, variables, []), [...named, ...declared.flat()]);
}
