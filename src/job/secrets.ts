import { isObject, type Json } from '../plugin/json.js';
import type { Variables } from './variables.js';

/** Of keys and variables. */
export const SECRET_KEY = /password|secret|token/i;
/** Greedy up to the last @, since an unescaped password may hold any character. */
const URL_PASSWORD = /(:\/\/[^\s:/@]*:)(\S*)@/g;
const URL_PARAMETER = /([?&][\w-]*(?:password|secret|token|properties)[\w-]*=)([^&\s]+)/gi;

/** Removes secrets from text that is about to be shown or saved. */
export type Redact = (text: string) => string;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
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
  const inUrl = [...text.matchAll(URL_PASSWORD), ...text.matchAll(URL_PARAMETER)].map((match) => match[2]!);
  return SECRET_KEY.test(key) ? [text] : inUrl.flatMap((secret) => [secret, decoded(secret)]);
}

/** The values of the variables that `data` uses and that are named like secrets, wherever they stand. */
export function secretVariables(data: Json, variables: Variables): string[] {
  return [...JSON.stringify(data).matchAll(/\$\{(\w+)/g)].flatMap(([, name]) =>
    SECRET_KEY.test(name!) ? (variables[name!] ?? []) : [],
  );
}

/**
 * Our own messages never hold a secret. This is for those of drivers and servers. A secret is replaced only
 * where it stands alone, or a password such as "a" would garble every word, and give itself away.
 */
export function redactor(settings: unknown, more: string[] = []): Redact {
  const patterns = [...new Set([...secretsIn(settings, ''), ...more])]
    .filter((secret) => secret.length > 2)
    .sort((a, b) => b.length - a.length)
    .map(
      (secret) =>
        new RegExp(`(?<![a-zA-Z0-9])${secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?![a-zA-Z0-9])`, 'g'),
    );
  // Known secrets go first: a whole URL would no longer match once a part of it was replaced.
  return (text) =>
    patterns
      .reduce((result, pattern) => result.replace(pattern, '***'), text)
      .replace(URL_PASSWORD, '$1***@')
      .replace(URL_PARAMETER, '$1***');
}
