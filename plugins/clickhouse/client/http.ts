// Makes the HTTP client from a job's options, and the body of a request from its data.
import { randomUUID } from 'node:crypto';
import { Agent } from 'node:https';
import { rootCertificates } from 'node:tls';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { type ClickHouseClient, ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { type PluginContext, SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import { readTlsFiles } from '../../common/connection/login.js';
import { parseServerUrl } from '../../common/connection/url.js';
import type { ServerOptions } from './options.js';

type ClientConfig = Parameters<typeof createClient>[0];

function tlsConfig({ tls }: ServerOptions, url: URL, directory: string, role: Role): ClientConfig {
  if (!tls) return {};
  if (url.protocol !== 'https:')
    throw SyncError.refused(
      `\`${role}.tls\` is given, but the URL starts with http://, so nothing would be encrypted.`,
      'Start the URL with https://, or remove `tls`.',
    );
  const {
    ca = Buffer.from(rootCertificates.join('\n')),
    cert,
    key,
  } = readTlsFiles(tls, directory, `${role}.tls`);
  // With its own `tls` option, the client sends the password in a plain header, which damages all but ASCII.
  return cert && key
    ? { tls: { ca_cert: ca, cert, key } }
    : { http_agent: new Agent({ ca, keepAlive: true }) };
}

/** The client does not connect yet. An option takes precedence over a URL parameter, and that over the rest of the URL. */
export function createHttpClient(
  options: ServerOptions,
  context: PluginContext,
  role: Role,
): { client: ClickHouseClient; address: string; database: string } {
  const { url, username, password } = parseServerUrl(options.url, URL)!;
  const { hostname, port, protocol, pathname, searchParams: parameters } = url;
  const client = createClient({
    url: url.origin,
    username:
      options.username ?? parameters.get('user') ?? parameters.get('username') ?? (username || 'default'),
    password: options.password ?? parameters.get('password') ?? password,
    application: 'tidemark',
    ...tlsConfig(options, url, context.directory, role),
    request_timeout: context.timeout,
    max_open_connections: 256,
    log: { level: ClickHouseLogLevel.OFF },
  });
  const path = decodeURIComponent(pathname.replaceAll('/', ''));
  return {
    client,
    address: `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`,
    database: options.database ?? parameters.get('database') ?? (path || 'default'),
  };
}

/** The data that may go with a query: the rows of an insert, or an external table that only this query can read. */
export interface RequestData {
  body?: Buffer[];
  table?: { name: string; structure: string; format: string; data: Buffer };
}

export async function buildPayload(
  { body, table }: RequestData,
  compresses: boolean,
): Promise<{ parts?: Buffer[]; headers?: Record<string, string>; settings?: Record<string, string> }> {
  if (table) {
    const { name, structure, format, data } = table;
    const boundary = randomUUID();
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${name}"; filename="${name}"\r\n\r\n`;
    return {
      parts: [Buffer.from(head), data, Buffer.from(`\r\n--${boundary}--\r\n`)],
      headers: { 'Content-Type': `multipart/form-data; boundary=${boundary}` },
      settings: { [`${name}_structure`]: structure, [`${name}_format`]: format },
    };
  }
  if (!body || !compresses) return { parts: body };
  const compressed = await promisify(gzip)(Buffer.concat(body), { level: 1 });
  return { parts: [compressed], headers: { 'Content-Encoding': 'gzip' } };
}
