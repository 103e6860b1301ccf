// Turns a job's URL and options into the login for a connection, and decides whether it uses and verifies TLS.
import { isLoopback, SyncError, withoutBrackets } from '../../../src/plugin/index.js';
import { readPem, readTlsFiles, type TlsFiles } from '../../common/connection/login.js';
import { parseServerUrl, type UrlLogin } from '../../common/connection/url.js';
import type { Dialect, Login } from '../dialect.js';

export const TLS_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;

type TlsMode = (typeof TLS_MODES)[number];

export interface LoginOptions extends Partial<UrlLogin> {
  url: string | string[];
  tls?: TlsFiles;
}

interface ParsedUrl extends UrlLogin {
  host: string;
  port: number | undefined;
  tlsMode: TlsMode | undefined;
}

/** Returns undefined if the text is no URL of one of these schemes, or has a parameter other than a known `sslmode`. */
export function parseUrl(text: string, schemes: readonly string[]): ParsedUrl | undefined {
  const parsed = parseServerUrl(text, URL);
  if (!parsed) return undefined;
  const { protocol, hostname, port, search, hash } = parsed.url;
  const tlsMode = TLS_MODES.find((mode) => search === `?sslmode=${mode}`);
  if (!schemes.includes(protocol.slice(0, -1)) || !hostname || hash || (search && !tlsMode)) return undefined;
  return { ...parsed, host: withoutBrackets(hostname), port: port ? Number(port) : undefined, tlsMode };
}

/** Returns one login for each URL. */
export function buildLogins(dialect: Dialect, options: LoginOptions, directory: string): Login[] {
  return [options.url].flat().map((url) => {
    const address = parseUrl(url, dialect.schemes)!;
    return {
      host: address.host,
      port: address.port ?? dialect.port,
      username: options.username ?? address.username,
      password: options.password ?? address.password,
      database: options.database ?? address.database,
      ...chooseTls(dialect, address, options.tls, directory),
    };
  });
}

/** As the value of PGSSLROOTCERT, this names the authorities that Node trusts, and not a file. */
const SYSTEM_AUTHORITIES = 'system';

/** Reads the mode as libpq does, where a root certificate makes a weaker mode verify. */
function modeFromEnvironment({ tlsVariables }: Dialect): TlsMode | undefined {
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

function authorityFromEnvironment({ tlsVariables }: Dialect): Buffer | undefined {
  const path = tlsVariables && process.env[tlsVariables.ca];
  if (!path || path === SYSTEM_AUTHORITIES) return undefined;
  return readPem(path, tlsVariables.ca, 'Correct its path.');
}

/** The URL decides first, then the option `tls`, then the environment, and last the host. */
function chooseTls(
  dialect: Dialect,
  { host, tlsMode }: ParsedUrl,
  files: TlsFiles | undefined,
  directory: string,
): Pick<Login, 'tls' | 'isTlsOptional'> {
  const mode =
    tlsMode ??
    (files ? 'verify-full' : modeFromEnvironment(dialect)) ??
    (isLoopback(host) ? 'prefer' : 'verify-full');
  if (mode === 'disable') return { tls: undefined, isTlsOptional: false };

  const verifies = mode.startsWith('verify');
  const { ca, cert, key } = readTlsFiles(files, directory, 'tls');
  const authority = ca ?? (verifies ? authorityFromEnvironment(dialect) : undefined);
  const anyName = mode !== 'verify-full' && { checkServerIdentity: () => undefined };
  const tls = { ca: authority, cert, key, rejectUnauthorized: verifies, ...anyName };
  return { tls, isTlsOptional: mode === 'prefer' };
}
