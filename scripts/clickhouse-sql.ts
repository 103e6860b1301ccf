import { text } from 'node:stream/consumers';
import { ClickHouseLogLevel, createClient } from '@clickhouse/client';
import { isInteger, parse } from 'lossless-json';

export type Row = Record<string, unknown>;

/** Runs any statement and gives its rows, if it has any. */
export type Sql = (query: string) => Promise<Row[]>;

/**
 * A connection for scripts and tests. Each statement gets a new socket, so the server may restart in between.
 * Decimals come as text, and so do integers that a JavaScript number cannot hold.
 */
export function clickhouseSql(url: string, database?: string): Sql {
  const client = createClient({
    url,
    database,
    request_timeout: 3_600_000,
    keep_alive: { enabled: false },
    log: { level: ClickHouseLogLevel.OFF },
    clickhouse_settings: {
      default_format: 'JSONEachRow',
      wait_end_of_query: 1,
      output_format_json_quote_64bit_integers: 0,
      output_format_json_quote_decimals: 1,
      output_format_json_quote_denormals: 1,
    },
  });
  return async (query) => {
    const { stream } = await client.exec({ query });
    const lines = (await text(stream)).split('\n').filter(Boolean);
    return lines.map((line) => parse(line, null, exactNumber) as Row);
  };
}

function exactNumber(digits: string) {
  return isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? digits : Number(digits);
}
