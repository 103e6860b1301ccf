// Finds the secrets that a job spells out, for where it is about to be copied: into a bundle, or to Temporal.
import type { JsonObject } from '../plugin/json.js';
import { type Leaf, leavesOf, referencesIn } from './leaves.js';
import { redactor } from './secrets.js';
import type { Path } from './source-file.js';
import { REFERENCE } from './variables.js';

/** Of keys, variables and flags. By its end, since `tokenUrl` and `PASSWORD_FILE` hold none. */
const SECRET_NAME =
  /(passw(or)?d|.pwd|passphrase|secret|token|(api|access|secret|private).?key|authorization)$/i;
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
/** What the redactor leaves as it is. */
const HIDDEN = '***';
const ONLY_VARIABLES = /^((Bearer|Basic|Token) )?(\*\*\*\W?)*$/i;

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----[^]{0,200}?[A-Za-z0-9+/]{40}/;
/** In an argument, a connection string or a statement. */
const INLINE_SECRETS = [
  /(passw(or)?d|\bpwd|secret|token|api.?key)=(?!["']?(\*\*\*|\$))[^\s&;]/i,
  /\b(Bearer|Basic) +[\w.~+/=-]{8,}$/,
  /\b(identified( with \w+)? by|password)[ =]+'(?!\*\*\*)[^']/i,
];
const ASSIGNED_SECRET = /(passw(or)?d|secret|token|api.?key)['"]?(\s*[:=]\s*['"]|=)[^\s'"*$=]{4}/i;

export function holdsPrivateKey(text: string): boolean {
  return PRIVATE_KEY.test(text);
}

function holdsUrlSecret(text: string): boolean {
  return redactor({})(text) !== text;
}

/** Of a line of code, where a guess is all that can be had. */
export function mayHoldSecret(line: string): boolean {
  if (line.length > 1000) return false;
  const literal = line.replace(/\$\{.*?\}|\$\w+/g, HIDDEN);
  return holdsUrlSecret(literal) || ASSIGNED_SECRET.test(literal);
}

/** What the file itself says: defaults count, and variables do not. */
export function literalOf(text: string): string {
  return text.replace(REFERENCE, (whole, name?: string, fallback?: string) =>
    name === undefined ? whole : fallback?.length ? fallback : HIDDEN,
  );
}

/** The leaf's key, or the flag before it in a list of arguments. */
function nameOf({ path }: Leaf, before: Leaf | undefined): string {
  if (typeof path.at(-1) === 'string') return String(path.at(-1));
  return before && /^--?[\w-]+$/.test(before.text) ? before.text : String(path.at(-2));
}

function isSecret(leaf: Leaf, before: Leaf | undefined): boolean {
  const literal = literalOf(leaf.text);
  if (holdsUrlSecret(literal) || holdsPrivateKey(literal)) return true;
  if (referencesIn(leaf.text).some(({ name, fallback }) => fallback && SECRET_NAME.test(name))) return true;
  // The second key may be a node's or a stream's name.
  const keys = leaf.path.slice(['nodes', 'streams'].includes(String(leaf.path[0])) ? 2 : 0, -1);
  if (keys.some((key) => FIELD_KEYS.has(key)) || leaf.path.at(-1) === 'where') return false;
  if (INLINE_SECRETS.some((pattern) => pattern.test(literal))) return true;
  return SECRET_NAME.test(nameOf(leaf, before)) && !ONLY_VARIABLES.test(literal);
}

/** Of a whole job, or of one node's settings. Those that only a plugin knows of are not among them. */
export function spelledSecrets(data: JsonObject): Path[] {
  const leaves = leavesOf(data);
  return leaves.filter((leaf, index) => isSecret(leaf, leaves[index - 1])).map(({ path }) => path);
}
