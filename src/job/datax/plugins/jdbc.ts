// Translates a JDBC URL into the addresses and options that the SQL plugins take.
import type { Draft, Options } from '../draft.js';
import type { Entry } from '../entry.js';
import type { Dialect } from './sql-names.js';
import { zoneName } from './times.js';

const FORM = /^jdbc:(\w+):(?:(\w+):)?\/\/([^/?@\s]+)(?:\/([^?\s]*))?(?:\?(.*))?$/is;

const DRIVERS: Record<Dialect, { names: string[]; example: string }> = {
  mysql: { names: ['mysql', 'mariadb'], example: 'jdbc:mysql://host:3306/database' },
  postgres: { names: ['postgresql'], example: 'jdbc:postgresql://host:5432/database' },
  clickhouse: { names: ['clickhouse', 'ch'], example: 'jdbc:clickhouse://host:8123/database' },
};

/** These parameters are ignored without a warning. They tune a Java driver, or ask for what Tidemark always does. */
const HARMLESS =
  /timeout|cache|fetch|batch|reconnect|keepalive|compress|prepar|^(useUnicode|character(Encoding|SetResults)|allow(PublicKeyRetrieval|MultiQueries|LoadLocalInfile)|failOverReadOnly|use(ServerPrepStmts|LegacyDatetimeCode|Timezone|JDBCCompliantTimezoneShift|AffectedRows|OldAliasMetadataBehavior)|zeroDateTimeBehavior|tinyInt1isBit|yearIsDateType|nullCatalogMeansCurrent|stringtype|ApplicationName|client_name)$/i;

const MYSQL_SSL_MODES: Record<string, string> = {
  preferred: 'prefer',
  required: 'require',
  trust: 'require',
  verify_ca: 'verify-ca',
  verify_identity: 'verify-full',
};

interface Jdbc {
  /** One URL for each host. */
  urls: Draft[];
  database: string;
  /** PostgreSQL's first schema. */
  schema?: string;
  /** The plugin options that the URL's parameters translate to. */
  options: Options;
  login: { username?: Draft; password?: Draft };
  session: Draft[];
}

/** Gives the value of the first of these URL parameters that is present, and marks them all as used. */
type TakeParameter = (...names: string[]) => string | undefined;

/** Gives the TLS mode, by PostgreSQL's names. In MySQL's driver, `sslMode` overrules the older flags. */
function takeSslMode(take: TakeParameter, dialect: Dialect): string | undefined {
  const isSet = (...names: string[]): boolean | undefined => {
    const value = take(...names);
    return value === undefined ? undefined : /^(true|yes|1|)$/i.test(value);
  };
  const mode = take('sslmode')?.toLowerCase();
  if (mode === 'allow') return 'prefer';
  if (dialect !== 'mysql') return mode ?? (isSet('ssl') ? 'verify-full' : undefined);
  const [uses, requires, verifies] = [isSet('useSSL'), isSet('requireSSL'), isSet('verifyServerCertificate')];

  // MySQL 8 accepts only an encrypted password. `allowPublicKeyRetrieval` trusts an unverified key for that, so
  // unverified TLS is its equivalent.
  const plain = isSet('allowPublicKeyRetrieval') ? 'prefer' : 'disable';
  if (mode !== undefined) return mode === 'disabled' ? plain : (MYSQL_SSL_MODES[mode] ?? mode);
  if (uses === false) return plain;
  return verifies ? 'verify-ca' : requires ? 'require' : undefined;
}

export function parseJdbcUrl(entry: Entry, dialect: Dialect): Jdbc | undefined {
  const { names, example } = DRIVERS[dialect];
  const parts = entry.parsed(`must be a JDBC URL such as ${example}`, (text) => {
    const match = FORM.exec(text);
    // In //bob:12?ab@host, the start of a password would be taken for the host, and its end for a parameter.
    const hasUnescapedPassword = /^[^=]*@/.test(match?.[5] ?? '');
    return match && names.includes(match[1]!.toLowerCase()) && !hasUnescapedPassword ? match : undefined;
  });
  if (!parts) return undefined;
  const [, , protocol, hosts = '', path = '', query = ''] = parts;

  const unused = new Map(
    [...new URLSearchParams(query)].map(([name, value]) => [name.toLowerCase(), { name, value }]),
  );
  const take: TakeParameter = (...wanted) => {
    const keys = wanted.map((name) => name.toLowerCase());
    const found = keys.map((key) => unused.get(key)).find(Boolean);
    for (const key of keys) unused.delete(key);
    return found?.value;
  };
  const traced = (value: string | undefined): Draft => (value ? entry.as(value) : undefined);

  const login = { username: traced(take('user')), password: traced(take('password')) };
  const zone = take('connectionTimeZone', 'serverTimezone', 'use_time_zone');
  const [schemas, variables] = [take('currentSchema'), take('sessionVariables')];
  const database = path || (take('database') ?? '');
  const isHttps =
    dialect === 'clickhouse' && (protocol === 'https' || /^(true|1)$/i.test(unused.get('ssl')?.value ?? ''));
  const sslMode = takeSslMode(take, dialect);
  const tls = {
    ca: traced(take('sslrootcert', 'serverSslCert')),
    cert: traced(take('sslcert')),
    key: traced(take('sslkey')),
  };

  const unknown = [...unused.values()].map(({ name }) => name).filter((name) => !HARMLESS.test(name));
  // If the URL has a password, no names are shown. The part of a password after an & would look like one.
  const shown = login.password ? 'parameters' : `the parameters ${unknown.join(', ')}`;
  if (unknown.length > 0)
    entry.warn(
      'jdbc-parameter',
      `has ${shown}, which are ignored`,
      'Remove them, or use `session` for a setting of the server.',
    );

  const scheme = dialect === 'clickhouse' ? (isHttps ? 'https' : 'http') : dialect;
  const hasTlsFiles = (tls.ca ?? tls.cert) !== undefined;
  // JDBC drivers verify no server unless they are asked to, whereas a native URL without `sslmode` does.
  const mode = sslMode ?? (hasTlsFiles ? undefined : 'prefer');
  const search = mode && dialect !== 'clickhouse' ? `?sslmode=${mode}` : '';
  const port = (host: string): string => (scheme === 'http' && !/:[^\]]+$/.test(host) ? ':8123' : '');
  const statements = [schemas && `SET search_path TO ${schemas}`, variables && `SET ${variables}`];
  return {
    urls: hosts.split(',').map((host) => entry.as(`${scheme}://${host}${port(host)}/${database}${search}`)),
    database,
    schema: schemas?.split(',')[0],
    login,
    options: {
      ...(zone && !/^(local|server)$/i.test(zone) && { timezone: entry.as(zoneName(zone)) }),
      ...(hasTlsFiles && scheme !== 'http' && { tls }),
    },
    session: statements.flatMap((each) => traced(each) ?? []),
  };
}
