import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { SyncError } from '../../../src/plugin/index.js';
import type { Login } from './dialect.js';
import type { Language, ReaderOptions } from './options.js';
import { type Address, parseUrl } from './url.js';

export type LoginOptions = Pick<
  ReaderOptions,
  'url' | 'username' | 'password' | 'database' | 'tls' | 'session'
>;

function tlsOf(
  address: Address,
  files: LoginOptions['tls'],
  directory: string,
): ConnectionOptions | undefined {
  const mode = address.tlsMode ?? (files ? 'verify-full' : 'prefer');
  if (mode === 'disable') return undefined;
  const read = (key: 'ca' | 'cert' | 'key'): Buffer | undefined => {
    try {
      return files?.[key] === undefined ? undefined : readFileSync(resolve(directory, files[key]));
    } catch (error) {
      throw SyncError.refused(
        `Cannot read \`tls.${key}\`: ${(error as Error).message}.`,
        'Correct its path.',
      );
    }
  };
  return {
    ca: read('ca'),
    cert: read('cert'),
    key: read('key'),
    rejectUnauthorized: mode.startsWith('verify'),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

/** One for each URL. */
export function loginsOf({ schemes, port }: Language, options: LoginOptions, directory: string): Login[] {
  return [options.url].flat().map((url) => {
    const address = parseUrl(url, schemes)!;
    return {
      host: address.host,
      port: address.port ?? port,
      username: options.username ?? address.username,
      password: options.password ?? address.password,
      database: options.database ?? address.database,
      tls: tlsOf(address, options.tls, directory),
      isTlsOptional: address.tlsMode ? address.tlsMode === 'prefer' : !options.tls,
    };
  });
}
