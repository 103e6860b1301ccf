// Finds the secrets that are written in a job's text, before the job is copied into a bundle or sent to Temporal.
import type { JsonObject } from '../../plugin/helpers/json.js';
import { isSecretName, meansNoSecret } from '../../plugin/helpers/secret-names.js';
import { type Leaf, leavesOf, mapTexts, type Path } from '../json-tree.js';
import { askPlugin, STAND_IN, standInAt, type UnfilledNode } from '../plugins/stand-ins.js';
import { expand, referencesIn } from '../variables.js';
import { HIDDEN, holdsUrlSecret } from './redact.js';

/** Below these, keys are the names of the user's own fields. */
const FIELD_KEYS = new Set<unknown>([
  'columns',
  'fields',
  'filter',
  'projection',
  'where',
  'routes',
  'clear',
]);
const ONLY_VARIABLES = /^((Bearer|Basic|Token) )?(\*\*\*\W?)*$/i;
const PUBLIC_HEADER = /^(accept|content-type|user-agent)$/i;

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----[^]{0,200}?[A-Za-z0-9+/]{40}/;
/** These match a secret in an HTTP header or an SQL statement. */
const INLINE_SECRETS = [
  /\b(Bearer|Basic) +[\w.~+/=-]{8,}$/,
  /\b(identified( with \w+)? by|password)[ =]+'(?!\*\*\*)[^']/i,
];
/** Each captures the name that a value is assigned to: in an argument or a connection string, and in code. */
const INLINE_ASSIGNMENT = /(?<![\w-])([\w-]+)=(?!["']?(\*\*\*|\$))(?=[^\s&;])/g;
const CODE_ASSIGNMENT = /(?<![\w-])([\w-]+)['"]?(\s*[:=]\s*['"]|=)(?=[^\s'"*$=]{4})/g;

function assignsSecret(text: string, assignment: RegExp): boolean {
  // In an ODBC connection string, PWD is the password and not the shell's folder.
  return [...text.matchAll(assignment)].some(([, name]) => name === 'PWD' || isSecretName(name!));
}

export function holdsPrivateKey(text: string): boolean {
  return PRIVATE_KEY.test(text);
}

/** Guesses whether a line of code holds a secret. A variable of a shell or of a template string is not one. */
export function mayHoldSecret(line: string): boolean {
  if (line.length > 1000) return false;
  const literal = line.replace(/\$\{.*?\}|\$\w+/g, HIDDEN);
  return holdsUrlSecret(literal) || assignsSecret(literal, CODE_ASSIGNMENT);
}

/**
 * Gives the text that is in the file itself: each variable becomes its default, or a stand-in if that is missing or
 * empty.
 */
function literalText(text: string, standIn: (start: number) => string): string {
  return expand(text, ({ fallback, start }) => (fallback?.length ? fallback : standIn(start)));
}

/** The leaf's key, or the flag before it in a list of arguments. */
function leafName({ path }: Leaf, before: Leaf | undefined): string {
  if (typeof path.at(-1) === 'string') return String(path.at(-1));
  return before && /^--?[\w-]+$/.test(before.text) ? before.text : String(path.at(-2));
}

function isSecret(leaf: Leaf, before: Leaf | undefined): boolean {
  const literal = literalText(leaf.text, () => HIDDEN);
  if (meansNoSecret(leafName(leaf, before), leaf.text)) return false;
  if (holdsUrlSecret(literal) || holdsPrivateKey(literal)) return true;
  if (referencesIn(leaf.text).some(({ name, fallback }) => fallback && isSecretName(name))) return true;
  // The second key may be a node's or a stream's name.
  const keys = leaf.path.slice(['nodes', 'streams'].includes(String(leaf.path[0])) ? 2 : 0, -1);
  if (keys.some((key) => FIELD_KEYS.has(key)) || leaf.path.at(-1) === 'where') return false;
  if (assignsSecret(literal, INLINE_ASSIGNMENT)) return true;
  if (INLINE_SECRETS.some((pattern) => pattern.test(literal))) return true;
  return isSecretName(leafName(leaf, before)) && !ONLY_VARIABLES.test(literal);
}

/** Finds the options that the plugin declares as secrets, and that hold no variable. */
function declaredSecrets({ at, plugin, given }: UnfilledNode): Path[] {
  const options = mapTexts(given, (text, path) => literalText(text, (start) => standInAt(path, start)));
  const leaves = leavesOf(options, at);
  return (askPlugin(plugin, 'secrets', options) ?? [])
    .filter((secret) => /\w/.test(secret) && !secret.includes(STAND_IN))
    .flatMap((secret) => {
      const whole = leaves.filter(({ text }) => text.trim() === secret);
      return whole.length > 0 ? whole : leaves.filter(({ text }) => text.includes(secret));
    })
    .map(({ path }) => path)
    .filter((path) => !PUBLIC_HEADER.test(String(path.at(-1))));
}

/**
 * Gives the paths of the keys that hold a secret. `data` is a job or one node's settings, and `nodes` are the nodes in
 * it.
 */
export function literalSecrets(data: JsonObject, nodes: readonly UnfilledNode[]): Path[] {
  const leaves = leavesOf(data);
  const evident = leaves.filter((leaf, index) => isSecret(leaf, leaves[index - 1]));
  return [...evident.map(({ path }) => path), ...nodes.flatMap(declaredSecrets)];
}
