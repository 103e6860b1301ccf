import type { IncomingMessage } from 'node:http';
import { addAbortSignal, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { type ClickHouseClient, type ClickHouseSettings, parseError } from '@clickhouse/client';
import { type PluginContext, SyncError } from '../../../src/plugin/index.js';
import type { Role } from '../../common/connection/errors.js';
import { YEAR_0 } from '../../common/time/iso-time.js';
import { classify } from './errors.js';
import { buildPayload, createHttpClient, type RequestData } from './http.js';
import type { ServerOptions } from './options.js';
import { NO_PARTIAL_RESULTS } from './settings.js';

const CONNECT_TIMEOUT = 4000;
const ERROR_BYTES = 16 * 1024;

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

  constructor(
    options: ServerOptions & { compression?: string; timezone?: string },
    context: PluginContext,
    private readonly role: Role,
  ) {
    const { client, address, database } = createHttpClient(options, context, role);
    this.client = client;
    this.address = address;
    this.database = database;
    this.timeout = context.timeout;
    this.compresses = options.compression === 'gzip';
    // A reader's queries hold the user's own SQL, which relies on the default database and time zone.
    const { timezone } = options;
    const session = { database, ...(timezone && { session_timezone: timezone }) };
    this.settings = { ...NO_PARTIAL_RESULTS, ...(role === 'reader' && session) };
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

  /** Yields a reply of any size. If the query fails midway, this throws, but the last chunks may hold the error's text. */
  async *stream(query: string): AsyncGenerator<Buffer> {
    let tail: Buffer = Buffer.alloc(0);
    try {
      for await (const chunk of this.exchange(query)) {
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
