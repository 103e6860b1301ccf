// Decides whether a connection uses TLS and verifies the server, and explains why TLS failed.
import { readFileSync } from 'node:fs';
import { BlockList, isIPv6 } from 'node:net';
import { resolve } from 'node:path';
import { SyncError } from '../../../src/plugin/index.js';
import type { Login } from '../dialect.js';
import type { Language, ReaderOptions } from '../options.js';
import { type Address, TLS_MODES } from './url.js';

type TlsMode = (typeof TLS_MODES)[number];

/** As the value of PGSSLROOTCERT, this names the authorities that Node trusts, and not a file. */
const SYSTEM_AUTHORITIES = 'system';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Judges the host as it is written, because whoever controls the network also controls what a name resolves to. */
export function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

/** Reads the mode as libpq does, where a root certificate makes a weaker mode verify. */
function modeFromEnvironment({ tlsVariables }: Language): TlsMode | undefined {
  if (!tlsVariables) return undefined;
  const { [tlsVariables.mode]: given, [tlsVariables.ca]: ca } = process.env;
  if (ca === SYSTEM_AUTHORITIES) return 'verify-full';
  if (!given) return undefined;
  if (given === 'allow') return 'prefer';
  if (given === 'require' && ca) return 'verify-ca';
  const mode = TLS_MODES.find((each) => each === given);
  if (mode) return mode;
  throw SyncError.refused(
    `The variable ${tlsVariables.mode} names no TLS mode.`,
    `Set it to one of ${TLS_MODES.join(', ')}.`,
  );
}

function readPem(path: string, setting: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw SyncError.refused(`Cannot read \`${setting}\`: ${(error as Error).message}.`, 'Correct its path.');
  }
}

function authorityFromEnvironment({ tlsVariables }: Language): Buffer | undefined {
  const path = tlsVariables && process.env[tlsVariables.ca];
  return path && path !== SYSTEM_AUTHORITIES ? readPem(path, tlsVariables.ca) : undefined;
}

/** The URL decides first, then the option `tls`, then the environment, and last the host. */
export function tlsOf(
  language: Language,
  { host, tlsMode }: Address,
  files: ReaderOptions['tls'],
  directory: string,
): Pick<Login, 'tls' | 'isTlsOptional'> {
  const mode =
    tlsMode ??
    (files ? 'verify-full' : modeFromEnvironment(language)) ??
    (isLoopback(host) ? 'prefer' : 'verify-full');
  if (mode === 'disable') return { tls: undefined, isTlsOptional: false };

  const verifies = mode.startsWith('verify');
  const read = (key: 'ca' | 'cert' | 'key'): Buffer | undefined =>
    files?.[key] === undefined ? undefined : readPem(resolve(directory, files[key]), `tls.${key}`);
  return {
    tls: {
      ca: read('ca') ?? (verifies ? authorityFromEnvironment(language) : undefined),
      cert: read('cert'),
      key: read('key'),
      rejectUnauthorized: verifies,
      ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
    },
    isTlsOptional: mode === 'prefer',
  };
}

export function lacksTls(error: unknown): boolean {
  return /does not support (SSL|secure)/.test(SyncError.from(error).message);
}

/** What to do about a TLS handshake that failed. */
export function tlsFix(error: Error): string {
  if (lacksTls(error))
    return 'Turn TLS on at the server. To connect without encryption, end the URL with `?sslmode=disable`.';
  if (/altnames|does not match/.test(error.message))
    return 'Use a host name that the certificate has. To verify only its authority, end the URL with `?sslmode=verify-ca`.';
  return "Name the server's certificate authority in `tls.ca`. To encrypt without verifying the server, end the URL with `?sslmode=require`.";
}
