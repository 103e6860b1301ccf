// From a job's options to the HTTP client.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { resolve } from 'node:path';
import { rootCertificates } from 'node:tls';
import { type ClickHouseClient, ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { type PluginContext, SyncError } from '../../../src/plugin/index.js';
import type { Role } from './errors.js';
import type { ServerOptions } from './options.js';

function tlsOptions(
  { tls }: ServerOptions,
  directory: string,
  role: Role,
): { ca_cert: Buffer; cert?: Buffer; key?: Buffer } | undefined {
  if (!tls) return undefined;
  const read = (name: keyof typeof tls): Buffer | undefined => {
    const file = tls[name];
    try {
      return file === undefined ? undefined : readFileSync(resolve(directory, file));
    } catch (error) {
      throw SyncError.refused(
        `Cannot read \`${role}.tls.${name}\`: ${(error as Error).message}.`,
        'A relative path starts at the job file.',
      );
    }
  };
  const [cert, key] = [read('cert'), read('key')];
  return {
    ca_cert: read('ca') ?? Buffer.from(rootCertificates.join('\n')),
    ...(cert && key && { cert, key }),
  };
}

export function addressOf({ url }: ServerOptions): string {
  const { hostname, port, protocol } = new URL(url);
  return `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
}

export function databaseOf({ url, database }: ServerOptions): string {
  const { searchParams, pathname } = new URL(url);
  return (
    database ??
    searchParams.get('database') ??
    (decodeURIComponent(pathname.replaceAll('/', '')) || 'default')
  );
}

export function openClient(options: ServerOptions, context: PluginContext, role: Role): ClickHouseClient {
  const url = new URL(options.url);
  if (options.tls && url.protocol !== 'https:')
    throw SyncError.refused(
      `\`${role}.tls\` is given, but the URL starts with http://, so nothing would be encrypted.`,
      'Start the URL with https://, or remove `tls`.',
    );
  const tls = tlsOptions(options, context.directory, role);
  return createClient({
    url: url.origin,
    username:
      options.username ??
      url.searchParams.get('user') ??
      url.searchParams.get('username') ??
      (decodeURIComponent(url.username) || 'default'),
    password: options.password ?? url.searchParams.get('password') ?? decodeURIComponent(url.password),
    application: 'tidemark',
    // Under its `tls` option the client puts the password in a plain header, which garbles all but ASCII.
    ...(tls && !tls.cert ? { http_agent: new Agent({ ca: tls.ca_cert, keepAlive: true }) } : { tls }),
    request_timeout: context.timeout,
    max_open_connections: 256,
    log: { level: ClickHouseLogLevel.OFF },
  });
}
