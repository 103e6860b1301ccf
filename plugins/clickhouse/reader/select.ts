// Runs a SELECT and parses its rows as they arrive. When a query fails midway, the server cuts its reply at any byte
// and appends the error's text, which could be parsed as values. So each row ends in a random marker, and is accepted
// only once the marker has been read.
import { randomBytes } from 'node:crypto';
import { SyncError } from '../../../src/plugin/index.js';
import type { ClickHouseServer } from '../client/server.js';
import { INCOMPLETE, Input } from './input.js';
import { sqlList, type Term } from './term.js';

export type Row = unknown[];

/** After a row without its marker, this much more is read in order to get the error's text. */
const ERROR_BYTES = 64 * 1024;

class RowParser {
  readonly marker = randomBytes(8);
  /** The bytes after the last whole row. */
  private chunks: Buffer[] = [];
  private length = 0;
  /** A row is tried again only when its bytes have doubled, so that a huge one is not parsed for every chunk. */
  private needed = 0;
  private fault: Error | undefined;

  constructor(private readonly terms: readonly Term[]) {}

  get rest(): Buffer {
    return Buffer.concat(this.chunks);
  }

  get hasFailed(): boolean {
    return this.fault !== undefined && this.length > this.needed + ERROR_BYTES;
  }

  get reason(): string {
    return (this.fault ?? INCOMPLETE).message;
  }

  add(chunk: Buffer): Row[] {
    this.chunks.push(chunk);
    this.length += chunk.length;
    return this.length < this.needed ? [] : this.parse();
  }

  parse(): Row[] {
    if (this.fault) return [];
    const input = new Input(this.rest);
    const rows: Row[] = [];
    let start = 0;
    try {
      for (; start < input.bytes.length; start = input.at) {
        const values = this.terms.map(({ decode }) => decode(input));
        if (!input.slice(this.marker.length).equals(this.marker))
          throw new Error('a row is not as its columns were described');
        rows.push(values);
      }
    } catch (error) {
      if (error !== INCOMPLETE) this.fault = error as Error;
    }
    this.chunks = [input.bytes.subarray(start)];
    this.length = input.bytes.length - start;
    this.needed = 2 * this.length;
    return rows;
  }
}

/** `rest` is the query after its list of terms. The reply is read no faster than the caller takes the rows. */
export async function* select(
  server: ClickHouseServer,
  terms: readonly Term[],
  rest: string,
): AsyncGenerator<Row[]> {
  const parser = new RowParser(terms);
  const list = `${sqlList(terms)}, toUInt64(${parser.marker.readBigUInt64LE()})`;
  let failure: unknown;
  try {
    for await (const chunk of server.exchange(`SELECT ${list} ${rest} FORMAT RowBinary`)) {
      yield parser.add(chunk);
      if (parser.hasFailed) break;
    }
  } catch (error) {
    failure = error;
  }
  yield parser.parse();
  if (!failure && parser.rest.length === 0) return;
  throw (
    server.errorIn(parser.rest) ??
    (failure ? SyncError.from(failure) : undefined) ??
    new SyncError('transient', `Cannot read the reply of ClickHouse at ${server.address}: ${parser.reason}.`)
  );
}

/** Like `select`, for a result that is known to be small. */
export async function selectAll(
  server: ClickHouseServer,
  terms: readonly Term[],
  rest: string,
): Promise<Row[]> {
  const all: Row[][] = [];
  for await (const rows of select(server, terms, rest)) all.push(rows);
  return all.flat();
}
