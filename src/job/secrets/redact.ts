// Removes a job's secrets from text.
import { unescape } from 'node:querystring';
import { isObject, type Json } from '../../plugin/helpers/json.js';
import { isSecretName, meansNoSecret } from '../../plugin/helpers/secret-names.js';
import { referencesIn, type Variables } from '../variables.js';

/** The text that replaces a secret. Redacting it again does not change it. */
export const HIDDEN = '***';
/**
 * Each pattern captures the text before a URL's password, and the password. A text that is one URL is parsed as well,
 * because the plugins accept spellings that these patterns miss, such as http:user:password@host.
 */
const URL_SECRETS = [
  // Greedy up to the last @, since an unescaped password may hold any character.
  /^(\s*[\w+:]+:\/\/[^\s:/]*:)(.*)(?=@)/g,
  // Among other words, a space ends the URL.
  /(:\/\/[^\s:/]*:)(\S*)(?=@)/g,
];
/** Captures a parameter's name and its value. */
const URL_PARAMETER = /(?<=[?&])([\w-]+)=(?=([^&\s]+))/g;
/** MongoDB's list of further parameters, which may hold a token. */
const PARAMETER_LIST = /^authMechanismProperties$/i;
const MAX_PATTERN_LENGTH = 1000;

/** Removes secrets from text that is about to be shown or saved. */
export type Redact = (text: string) => string;

function secretParametersIn(text: string): RegExpExecArray[] {
  return [...text.matchAll(URL_PARAMETER)].filter(
    ([, name]) => isSecretName(name!) || PARAMETER_LIST.test(name!),
  );
}

function urlSecretsIn(text: string): string[] {
  const url = URL.parse(text);
  return [
    ...URL_SECRETS.flatMap((pattern) => [...text.matchAll(pattern)]).map((match) => match[2]!),
    ...secretParametersIn(text).map((match) => match[2]!),
    ...(url ? [url.password, ...url.searchParams.getAll('password')] : []),
  ].flatMap((secret) => [secret, unescape(secret)]);
}

function withoutUrlSecrets(text: string): string {
  const withoutLogins = URL_SECRETS.reduce((result, pattern) => result.replace(pattern, `$1${HIDDEN}`), text);
  const rest = secretParametersIn(withoutLogins).reduce(
    (result, [start, , value]) => result.replace(start + value!, start + HIDDEN),
    withoutLogins,
  );
  const url = URL.parse(rest);
  if (!url?.password || url.password === HIDDEN) return rest;
  url.password = HIDDEN;
  return url.href;
}

/** Whether the text has a URL with a password, or with a secret parameter. */
export function holdsUrlSecret(text: string): boolean {
  return withoutUrlSecrets(text) !== text;
}

function secretsIn(value: unknown, key: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => secretsIn(item, key));
  if (isObject(value)) {
    const isConnection = 'use' in value || 'url' in value || key === 'tls';
    return Object.entries(value).flatMap(([name, item]) =>
      secretsIn(item, isConnection || isObject(item) ? name : ''),
    );
  }
  if (typeof value !== 'string' && typeof value !== 'number') return [];
  const text = String(value);
  if (meansNoSecret(key, text)) return [];
  return isSecretName(key) ? [text] : urlSecretsIn(text);
}

/** A message may quote a text as JSON or as a part of a URL, and a program's output is logged line by line. */
function spellingsOf(text: string): string[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim());
  return [text, JSON.stringify(text).slice(1, -1), encodeURIComponent(text), ...lines, ...urlSecretsIn(text)];
}

function fileSecrets(data: Json, variables: Variables): string[] {
  return referencesIn(data).flatMap(({ name, file }) =>
    file === undefined ? [] : spellingsOf(variables[name] ?? ''),
  );
}

/** The values of the variables that `data` uses and that are files or are named like secrets, wherever they stand. */
export function secretVariables(data: Json, variables: Variables): string[] {
  const named = referencesIn(data).flatMap(({ name }) => (isSecretName(name) ? (variables[name] ?? []) : []));
  return [...named, ...fileSecrets(data, variables)];
}

/**
 * A secret is replaced only as a whole word. Otherwise a short password would be replaced inside other words, which
 * would reveal it.
 */
function patternFor(secret: string): RegExp | string {
  // A regular expression has a limit on its length, and the error for that would quote the secret.
  if (secret.length > MAX_PATTERN_LENGTH) return secret;
  return new RegExp(`(?<![a-zA-Z0-9])${secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?![a-zA-Z0-9])`, 'g');
}

function hide(secrets: string[]): Redact {
  const patterns = [...new Set(secrets)]
    .filter((secret) => secret.length > 2)
    .sort((a, b) => b.length - a.length)
    .map(patternFor);
  return (text) => patterns.reduce<string>((result, pattern) => result.replaceAll(pattern, HIDDEN), text);
}

/** Hides only the text of the secret files that `data` names. It suits our own messages, whose example URLs must stay. */
export function fileRedactor(data: Json, variables: Variables): Redact {
  return hide(fileSecrets(data, variables));
}

/**
 * Builds a function that hides the secrets in `settings` and `more`. Our own messages hold no secret, but those of
 * drivers and servers may.
 */
export function redactor(settings: unknown, more: string[] = []): Redact {
  const hideKnown = hide([...secretsIn(settings, ''), ...more]);
  // Known secrets go first: a whole URL would no longer match once a part of it was replaced.
  return (text) => withoutUrlSecrets(hideKnown(text));
}
