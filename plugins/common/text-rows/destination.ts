import { type Destination, jsonHash } from '../../../src/plugin/index.js';
import { LOCAL_ADDRESS } from '../connection/local-address.js';
import { type Columns, fieldsOf } from './columns.js';
import { buildPreamble } from './lines.js';
import type { FormatOptions } from './options.js';

/**
 * What files and the terminal have in common. Their rows are there to be taken away, so they never count as gone or
 * emptied, which would put the watermark in doubt.
 */
export function textDestination(
  name: string,
  options: FormatOptions,
  columns: Columns,
): Omit<Destination, 'prepare'> {
  // Refuses a header that cannot be written.
  buildPreamble(options, columns.list);
  const { format, delimiter, encoding, header, nullText, bytes, timezone, formats } = options;
  return {
    endpoint: { address: LOCAL_ADDRESS, name, instance: null },
    exists: true,
    empty: false,
    expires: true,
    resendHazard: null,
    keepsEveryRow: true,
    deleteHazard: 'a line cannot be taken back',
    keepsTombstones: false,
    isOwn: false,
    mapping: jsonHash([
      format,
      delimiter,
      encoding,
      header,
      nullText,
      bytes,
      timezone,
      formats,
      options.columns,
    ]),
    fields: fieldsOf(options),
    // Only JSON Lines without a list of columns hold whole documents.
    storesUnlistedKey: columns.list === null || options.columns !== undefined,
    hasUnfilledColumns: false,
    statements: [],
    findings: [],
  };
}
