// The TLS configuration of the HTTP client, and the body of a request.
import { randomUUID } from 'node:crypto';
import { Agent } from 'node:https';
import { rootCertificates } from 'node:tls';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { createClient } from '@clickhouse/client';
import { SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import { readTlsFiles } from '../../common/connection/login.js';
import type { ServerOptions } from './options.js';

type ClientConfig = Parameters<typeof createClient>[0];

export function tlsConfig({ tls }: ServerOptions, url: URL, directory: string, role: Role): ClientConfig {
  if (!tls) return {};
  if (url.protocol !== 'https:')
    throw SyncError.refused(
      `\`${role}.tls\` is given, but the URL starts with http://, so nothing would be encrypted.`,
      'Start the URL with https://, or remove `tls`.',
    );
  const { ca: givenCa, cert, key } = readTlsFiles(tls, directory, `${role}.tls`);
  const ca = givenCa ?? Buffer.from(rootCertificates.join('\n'));
  // With its own `tls` option, the client sends the password in a plain header, which damages all but ASCII.
  if (cert && key) return { tls: { ca_cert: ca, cert, key } };
  return { http_agent: new Agent({ ca, keepAlive: true }) };
}

/** The data that may go with a query: the rows of an insert, or an external table that only this query can read. */
export interface RequestData {
  body?: Buffer[];
  table?: { name: string; structure: string; format: string; data: Buffer | Buffer[] };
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
      parts: [Buffer.from(head), ...[data].flat(), Buffer.from(`\r\n--${boundary}--\r\n`)],
      headers: { 'Content-Type': `multipart/form-data; boundary=${boundary}` },
      settings: { [`${name}_structure`]: structure, [`${name}_format`]: format },
    };
  }
  if (!body || !compresses) return { parts: body };
  const compressed = await promisify(gzip)(Buffer.concat(body), { level: 1 });
  return { parts: [compressed], headers: { 'Content-Encoding': 'gzip' } };
}
