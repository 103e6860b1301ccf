// Inside YAML's { }, a comma ends a value that has no quotes. The rest of a password then becomes a key, which a
// message would print. The rest of a URL is lost, so that the user name is taken for the host.
import { isPair, isScalar, type Pair, type Scalar, type YAMLMap } from 'yaml';
import { isSecretName } from '../../plugin/helpers/secret-names.js';

/** The keys under these are names of the user's fields, and need no value, as in `columns: { password: pw, email }`. */
const FIELD_LISTS = ['columns'];

function unquotedValue({ value }: Pair): Scalar | undefined {
  return isScalar(value) && value.type === 'PLAIN' ? value : undefined;
}

function holdsSecretOrUrl(pair: Pair): boolean {
  const value = unquotedValue(pair);
  return value !== undefined && (isSecretName(String(pair.key)) || String(value.source).includes('://'));
}

/** Whether `pair` stands directly after the comma that ends an unquoted secret, and so may be the rest of it. */
export function mayContinueSecret(map: YAMLMap, pair: Pair): boolean {
  const previous = map.items[map.items.indexOf(pair) - 1];
  if (!map.flow || !previous || !isSecretName(String(previous.key))) return false;
  const end = unquotedValue(previous)?.range?.[1];
  return end !== undefined && isScalar(pair.key) && pair.key.range?.[0] === end + 1;
}

/** Finds a key without a value that is the rest of a secret or a URL, or a secret that lacks its colon. */
export function findSplitSecret(map: YAMLMap, parent: unknown): Scalar | undefined {
  if (!map.flow || (isPair(parent) && FIELD_LISTS.includes(String(parent.key)))) return undefined;
  const found = map.items.find(({ key, value }, index) => {
    if (value !== null) return false;
    const previous = map.items[index - 1];
    const [, firstWord = ''] = /^(\S+)\s/.exec(String(key)) ?? [];
    return isSecretName(firstWord) || (previous !== undefined && holdsSecretOrUrl(previous));
  });
  return isScalar(found?.key) ? found.key : undefined;
}
