import type { Login } from '../dialect.js';
import type { Language, ReaderOptions } from '../options.js';
import { tlsOf } from './tls.js';
import { parseUrl } from './url.js';

export type LoginOptions = Pick<ReaderOptions, 'url' | 'username' | 'password' | 'database' | 'tls'>;

/** One for each URL. */
export function loginsOf(language: Language, options: LoginOptions, directory: string): Login[] {
  return [options.url].flat().map((url) => {
    const address = parseUrl(url, language.schemes)!;
    return {
      host: address.host,
      port: address.port ?? language.port,
      username: options.username ?? address.username,
      password: options.password ?? address.password,
      database: options.database ?? address.database,
      ...tlsOf(language, address, options.tls, directory),
    };
  });
}
