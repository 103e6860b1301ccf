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

/** `rest` is the query after its list of terms. The reply is read no faster than the caller takes the rows. */
export async function* select(server: ClickHouseServer, terms: Term[], rest: string): AsyncGenerator<Row[]> {
  const marker = randomBytes(8);
  /** The bytes after the last whole row, and how many they are. */
  let chunks: Buffer[] = [];
  let length = 0;
  /** A row is tried again only when its bytes have doubled, so that a huge one is not parsed for every chunk. */
  let needed = 0;
  let parseError: Error | undefined;

  function parseRows(): Row[] {
    if (parseError) return [];
    const input = new Input(Buffer.concat(chunks));
    const rows: Row[] = [];
    let start = 0;
    try {
      for (; start < input.bytes.length; start = input.at) {
        const values = terms.map(({ decode }) => decode(input));
        if (!input.slice(marker.length).equals(marker))
          throw new Error('a row is not as its columns were described');
        rows.push(values);
      }
    } catch (error) {
      if (error !== INCOMPLETE) parseError = error as Error;
    }
    chunks = [input.bytes.subarray(start)];
    length = input.bytes.length - start;
    needed = 2 * length;
    return rows;
  }

  const list = `${sqlList(terms)}, toUInt64(${marker.readBigUInt64LE()})`;
  let failure: SyncError | undefined;
  try {
    for await (const chunk of server.exchange(`SELECT ${list} ${rest} FORMAT RowBinary`)) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= needed) yield parseRows();
      if (parseError && length > needed + ERROR_BYTES) break;
    }
  } catch (error) {
    failure = SyncError.from(error);
  }
  yield parseRows();
  if (!failure && length === 0) return;
  const message = `Cannot read the reply of ClickHouse at ${server.address}: ${(parseError ?? INCOMPLETE).message}.`;
  throw server.errorIn(Buffer.concat(chunks)) ?? failure ?? new SyncError('transient', message);
}

/** Like `select`, for a result that is known to be small. */
export async function selectAll(server: ClickHouseServer, terms: Term[], rest: string): Promise<Row[]> {
  const all: Row[][] = [];
  for await (const rows of select(server, terms, rest)) all.push(rows);
  return all.flat();
}
