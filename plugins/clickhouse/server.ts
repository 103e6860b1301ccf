import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { Agent } from 'node:https';
import { resolve } from 'node:path';
import { addAbortSignal, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { rootCertificates } from 'node:tls';
import {
  type ClickHouseClient,
  ClickHouseLogLevel,
  type ClickHouseSettings,
  createClient,
  parseError,
} from '@clickhouse/client';
import { type PluginContext, SyncError } from '../../src/plugin/index.js';
import { YEAR_0 } from '../common/iso-time.js';
import { classify, type Role } from './errors.js';
import { type Content, payloadOf } from './payload.js';
import type { ServerOptions } from './server-options.js';

const CONNECT_TIMEOUT = 4000;
const ERROR_BYTES = 16 * 1024;

interface Request extends Content {
  settings?: ClickHouseSettings;
  timeout?: number;
  id?: string;
}

export interface ServerFacts {
  wideDates: boolean;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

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

/** One ClickHouse server over HTTP. Every request has a timeout, and every error is classified. */
export class Server {
  /** The host and port, without credentials. */
  readonly address: string;
  readonly database: string;
  private readonly client: ClickHouseClient;
  private readonly timeout: number;
  private readonly compresses: boolean;
  /** Of every request. */
  private readonly settings: ClickHouseSettings;
  private knownFacts: ServerFacts | undefined;

  constructor(
    options: ServerOptions & { compression?: string; timezone?: string },
    context: PluginContext,
    private readonly role: Role,
  ) {
    const url = new URL(options.url);
    const parameter = (name: string): string | undefined => url.searchParams.get(name) ?? undefined;
    this.address = `${url.hostname}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`;
    this.database =
      options.database ?? parameter('database') ?? (decoded(url.pathname.replaceAll('/', '')) || 'default');
    this.timeout = context.timeout;
    this.compresses = options.compression === 'gzip';
    // A reader's queries hold the user's own SQL.
    const { timezone } = options;
    this.settings =
      role === 'reader' ? { database: this.database, ...(timezone && { session_timezone: timezone }) } : {};
    const tls = tlsOptions(options, context.directory, role);
    this.client = createClient({
      url: url.origin,
      username:
        options.username ??
        parameter('user') ??
        parameter('username') ??
        (decoded(url.username) || 'default'),
      password: options.password ?? parameter('password') ?? decoded(url.password),
      application: 'tidemark',
      // Under its `tls` option the client puts the password in a plain header, which garbles all but ASCII.
      ...(tls && !tls.cert ? { http_agent: new Agent({ ca: tls.ca_cert, keepAlive: true }) } : { tls }),
      request_timeout: context.timeout,
      max_open_connections: 256,
      log: { level: ClickHouseLogLevel.OFF },
    });
  }

  /** The first call also shows that the server can be reached, so it does not wait long. */
  async facts(): Promise<ServerFacts> {
    if (this.knownFacts) return this.knownFacts;
    const probe = `SELECT toString(fromUnixTimestamp64Milli(${YEAR_0}, 'UTC')) LIKE '0000-%' AS wide FORMAT TSV`;
    const answer = (await this.send(probe, { timeout: Math.min(CONNECT_TIMEOUT, this.timeout) }))
      .toString()
      .trim();
    if (!/^[01]$/.test(answer)) {
      throw SyncError.refused(
        `The server at ${this.address} is not ClickHouse's HTTP interface.`,
        `Check the port in \`${this.role}.url\`: usually 8123, or 8443 with https.`,
      );
    }
    return (this.knownFacts = { wideDates: answer === '1' });
  }

  async rows<Row>(query: string): Promise<Row[]> {
    const lines = (await this.send(`${query} FORMAT JSONEachRow`)).toString().split('\n');
    return lines.filter(Boolean).map((line) => JSON.parse(line) as Row);
  }

  /** The result as the server sends it. */
  async send(query: string, request: Request = {}): Promise<Buffer> {
    // Without waiting, an error that comes late would arrive inside a successful reply.
    const settings = { wait_end_of_query: 1, ...request.settings } as const;
    const reply = await buffer(this.exchange(query, { ...request, settings }));
    // An insert answers with nothing. Anything else is no acknowledgement, whatever its status says.
    if ((request.body ?? request.table) && /^INSERT\b/.test(query) && reply.toString().trim())
      throw classify(parseError(reply.toString()), this.address, this.role);
    return reply;
  }

  /** A result of any size, as it comes. If that ends in an error, the chunks before it may hold its text. */
  async *stream(query: string): AsyncGenerator<Buffer> {
    let tail: Buffer = Buffer.alloc(0);
    for await (const chunk of this.exchange(query, {})) {
      tail = Buffer.concat([tail, chunk.subarray(-ERROR_BYTES)]).subarray(-ERROR_BYTES);
      yield chunk;
    }
    // Older servers end such a reply as if it were whole.
    const error = this.errorIn(tail);
    if (error) throw error;
  }

  /** The error whose text ends a reply, if there is one. */
  errorIn(tail: Buffer): SyncError | undefined {
    const [text] = /Code: \d+\. DB::\w*Exception.*/s.exec(tail.subarray(-2 * ERROR_BYTES).toString()) ?? [];
    return text === undefined ? undefined : classify(parseError(text), this.address, this.role);
  }

  /**
   * The reply's bytes, of which the last may be an error's text. The timeout is for the reply to begin, and then for
   * each further chunk from when it is asked for.
   */
  async *exchange(query: string, request: Request): AsyncGenerator<Buffer> {
    const { id, timeout = this.timeout } = request;
    const { parts, headers, settings } = await payloadOf(request, this.compresses);
    const deadline = new AbortController();
    let isWaiting = true;
    const timer = setTimeout(() => {
      if (isWaiting) deadline.abort();
    }, timeout);
    try {
      const { stream } = await this.client.exec({
        query,
        query_id: id,
        clickhouse_settings: { ...this.settings, ...request.settings, ...settings },
        abort_signal: deadline.signal,
        http_headers: headers,
        ...(parts && { values: Readable.from(parts) }),
      });
      // The client's own timer would also run while the caller is busy.
      (stream as Partial<IncomingMessage>).socket?.setTimeout(0);
      for await (const chunk of addAbortSignal(deadline.signal, stream)) {
        isWaiting = false;
        yield chunk as Buffer;
        isWaiting = true;
        timer.refresh();
      }
    } catch (error) {
      throw classify(
        deadline.signal.aborted ? new Error(`no reply within ${timeout / 1000} s`) : error,
        this.address,
        this.role,
      );
    } finally {
      clearTimeout(timer);
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
