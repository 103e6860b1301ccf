import type { IncomingMessage } from 'node:http';
import { addAbortSignal, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  type ClickHouseClient,
  ClickHouseLogLevel,
  type ClickHouseSettings,
  createClient,
  parseError,
} from '@clickhouse/client';
import { type PluginContext, SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import { parseServerUrl } from '../../common/connection/url.js';
import { YEAR_0 } from '../../common/time/iso-time.js';
import { classify } from './errors.js';
import { buildPayload, type RequestData, tlsConfig } from './http.js';
import type { ServerOptions } from './options.js';

const CONNECT_TIMEOUT = 4000;
const ERROR_BYTES = 16 * 1024;
/** A statement of this size is within the default limits on the length of its text and its syntax tree. */
const SHORT_BYTES = 50_000;

const LIMITS = ['read', 'result', 'timeout', 'sort', 'group_by', 'distinct', 'set', 'join', 'transfer'];

/**
 * Every request carries these. A profile could otherwise hide rows, or let a query that meets a limit end early and
 * succeed. An insert would then be acknowledged with none of its rows stored. All values are the server's defaults,
 * which even a read-only user may ask for.
 */
const NO_PARTIAL_RESULTS = {
  ...Object.fromEntries(LIMITS.map((limit) => [`${limit}_overflow_mode`, 'throw'])),
  read_overflow_mode_leaf: 'throw',
  timeout_overflow_mode_leaf: 'throw',
  limit: '0',
  offset: '0',
  use_query_cache: 0,
  skip_unavailable_shards: 0,
  do_not_merge_across_partitions_select_final: 0,
} as const;

interface Request extends RequestData {
  settings?: ClickHouseSettings;
  timeout?: number;
  id?: string;
}

interface ServerFacts {
  /** Whether its dates reach back to the year 0. Older servers stop at 1900. */
  wideDates: boolean;
}

export function jsonLines<Row>(reply: Buffer): Row[] {
  const lines = reply.toString().split('\n');
  return lines.filter(Boolean).map((line) => JSON.parse(line) as Row);
}

/** The settings under which the server takes a statement of this length. */
function roomFor(statement: string): ClickHouseSettings {
  const bytes = Buffer.byteLength(statement);
  if (bytes <= SHORT_BYTES) return {};
  const room = String(10 * bytes);
  return { max_query_size: room, max_ast_elements: room, max_expanded_ast_elements: room };
}

/** One ClickHouse server over HTTP. Every request has a timeout, and every error is classified. */
export class ClickHouseServer {
  /** The host and port, without credentials. */
  readonly address: string;
  readonly database: string;
  private readonly client: ClickHouseClient;
  private readonly timeout: number;
  private readonly compresses: boolean;
  /** Every request carries these. */
  private readonly settings: ClickHouseSettings;
  private knownFacts: ServerFacts | undefined;

  /** Does not connect yet. An option takes precedence over a URL parameter, and that over the rest of the URL. */
  constructor(
    options: ServerOptions & { compression?: string; timezone?: string },
    context: PluginContext,
    private readonly role: Role,
  ) {
    const { url, username, password } = parseServerUrl(options.url, URL)!;
    const { hostname, port, protocol, pathname, searchParams: parameters } = url;
    this.client = createClient({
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
    this.address = `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
    this.database = options.database ?? parameters.get('database') ?? (path || 'default');
    this.timeout = context.timeout;
    this.compresses = options.compression === 'gzip';
    // A reader's queries hold the user's own SQL, which relies on the default database and time zone.
    const { timezone } = options;
    const session = { database: this.database, ...(timezone && { session_timezone: timezone }) };
    this.settings = { ...NO_PARTIAL_RESULTS, ...(role === 'reader' && session) };
  }

  /** The first call also shows that the server can be reached, so it does not wait long. */
  async facts(): Promise<ServerFacts> {
    if (this.knownFacts) return this.knownFacts;
    const probe = `SELECT toString(fromUnixTimestamp64Milli(${YEAR_0}, 'UTC')) LIKE '0000-%' AS wide FORMAT TSV`;
    const reply = await this.send(probe, { timeout: Math.min(CONNECT_TIMEOUT, this.timeout) });
    const answer = reply.toString().trim();
    if (!/^[01]$/.test(answer)) {
      throw SyncError.refused(
        `The server at ${this.address} is not ClickHouse's HTTP interface.`,
        `Check the port in \`${this.role}.url\`: usually 8123, or 8443 with https.`,
      );
    }
    return (this.knownFacts = { wideDates: answer === '1' });
  }

  async rows<Row>(query: string): Promise<Row[]> {
    return jsonLines<Row>(await this.send(`${query} FORMAT JSONEachRow`));
  }

  /** Runs a statement, and returns its whole reply. */
  async send(query: string, request: Request = {}): Promise<Buffer> {
    // Without waiting, an error that comes late would arrive inside a successful reply.
    const settings = { wait_end_of_query: 1, ...request.settings } as const;
    const reply = await buffer(this.exchange(query, { ...request, settings }));
    // An insert answers with nothing. Anything else is no acknowledgement, whatever its status says.
    if ((request.body ?? request.table) && /^INSERT\b/.test(query) && reply.toString().trim())
      throw classify(parseError(reply.toString()), this.address, this.role);
    return reply;
  }

  /** Like `send`, for a statement that lists keys or columns. It may be of any length, so the limits are raised. */
  sendLong(statement: string, settings: ClickHouseSettings = {}): Promise<Buffer> {
    return this.send(statement, { settings: { ...roomFor(statement), ...settings } });
  }

  /** Yields a reply of any size. If the query fails midway, this throws, but the last chunks may hold the error's text. */
  async *stream(query: string): AsyncGenerator<Buffer> {
    let tail: Buffer = Buffer.alloc(0);
    try {
      for await (const chunk of this.exchange(query, { settings: roomFor(query) })) {
        tail = Buffer.concat([tail, chunk.subarray(-ERROR_BYTES)]).subarray(-ERROR_BYTES);
        yield chunk;
      }
    } catch (error) {
      throw this.errorIn(tail) ?? error;
    }
    // After an error, older servers end the reply as if it were complete.
    const error = this.errorIn(tail);
    if (error) throw error;
  }

  /** The error whose text ends a reply, if there is one. */
  errorIn(tail: Buffer): SyncError | undefined {
    const [text] = /Code: \d+\. DB::\w*Exception.*/s.exec(tail.subarray(-2 * ERROR_BYTES).toString()) ?? [];
    return text === undefined ? undefined : classify(parseError(text), this.address, this.role);
  }

  /**
   * Yields the reply unchecked, so its last bytes may be an error's text. The timeout applies to the start of the
   * reply, and then to each further chunk from the time that the caller asks for it.
   */
  async *exchange(query: string, request: Request = {}): AsyncGenerator<Buffer> {
    const { id, timeout = this.timeout } = request;
    const { parts, headers, settings } = await buildPayload(request, this.compresses);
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
      const cause = deadline.signal.aborted ? new Error(`no reply within ${timeout / 1000} s`) : error;
      throw classify(cause, this.address, this.role);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
