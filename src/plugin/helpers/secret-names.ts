// The one definition of a secret's name: of a variable, a job key, a flag, a URL parameter or a document's field.

/** These words name a secret, also at the end of a longer word, as in PGPASSWORD. */
const SECRET_WORD =
  /(passw(or)?ds?|passphrase|passcode|pwd|secrets?|token|credentials?)(hash|key)?$|^(salt|jwt|authorization|t?otp|cv[vc])$/;
/** These two words name a secret together, as in mfaRecoveryCodes. */
const SECRET_PAIR = /^(backup|recovery)codes?$/;

/** These words have other meanings too, as in sortKey, boardingPass, inputTokens and authProvider. */
const AMBIGUOUS_WORD = /^(keys?|pass|tokens|auth)$/;
/** An ambiguous word names a secret when it follows one of these. */
const SECRET_KIND =
  'access|admin|api|app|auth|basic|client|crypto|db|encryption|hmac|license|login|master|mysql|pg|priv|private|' +
  'refresh|reset|root|session|signing|smtp|ssh|ssl|tls|user';
const QUALIFIED_SECRET = new RegExp(`^(${SECRET_KIND})(keys?|pass|tokens|auth)$`);
/** In a variable such as STRIPE_KEY, an ambiguous word names a secret unless it follows one of these. */
const HARMLESS_KIND =
  /^(business|cache|cursor|dedup|end|first|foreign|group|id|idempotency|join|last|lookup|max|merge|min|object|order|partition|primary|public|range|routing|row|s3|shard|sharding|sort|sorting|split|start|total|unique)$/;

/** After a secret's name, these words name a fact about the secret, as in tokenCount and PASSWORD_FILE. */
const FACT_WORD =
  /^(address|age|algorithm|amount|at|attempts|balance|changed|column|count|created|database|date|db|dir|enabled|endpoint|expiration|expired|expires|expiry|field|file|id|ids|length|limit|mechanism|method|mode|name|on|path|policy|price|provider|required|sent|source|status|strength|symbol|time|timeout|ttl|type|updated|uri|url|usage|used|user|username|version)$/;
/** A name that starts with one of these is a yes or a no, as in hasPassword. */
const QUESTION_WORD = /^(allow|has|is|must|needs|require|requires|use)$/;

/** The shell sets these to its current and its previous folder. */
const SHELL_FOLDERS = ['PWD', 'OLDPWD'];

/** Splits camelCase, snake_case and kebab-case into words in lower case. */
function splitWords(name: string): string[] {
  return (name.match(/[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*/g) ?? []).map((word) => word.toLowerCase());
}

function isSecretWord(word: string, previous: string, isUpperCase: boolean): boolean {
  if (SECRET_WORD.test(word) || SECRET_PAIR.test(previous + word)) return true;
  if (QUALIFIED_SECRET.test(word) || QUALIFIED_SECRET.test(previous + word)) return true;
  if (!AMBIGUOUS_WORD.test(word)) return false;
  return isUpperCase && !HARMLESS_KIND.test(previous);
}

/**
 * Whether a value with this name is a secret. It is true for `API_KEY`, `DB_PWD`, `PGPASSWORD`, `passwordHash` and
 * `resetToken`. It is false for `PWD`, `sortKey`, `author`, `tokenCount` and `passwordChangedAt`.
 */
export function isSecretName(name: string): boolean {
  const words = splitWords(name);
  if (SHELL_FOLDERS.includes(name) || QUESTION_WORD.test(words[0] ?? '')) return false;
  if (['pass', 'pin'].includes(words.join())) return true;
  const lastFact = words.findLastIndex((word) => FACT_WORD.test(word));
  const isUpperCase = name === name.toUpperCase();
  return words.some(
    (word, index) =>
      index > lastFact && isSecretWord(word.replace(/\d+$/, ''), words[index - 1] ?? '', isUpperCase),
  );
}

/** The value with which an option `secret` says that there is none. */
export const NO_SECRET = 'none';

export function meansNoSecret(name: string, value: string): boolean {
  return name === 'secret' && value === NO_SECRET;
}
