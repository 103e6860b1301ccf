import { type Destination, jsonHash } from '../../../src/plugin/index.js';
import { LOCAL_ADDRESS } from '../connection/local-address.js';
import { withTopLevelFields } from '../write/checks.js';
import type { Columns } from './columns.js';
import { buildPreamble } from './lines.js';
import type { FormatOptions } from './options.js';

/**
 * The destination of a writer to files or to the terminal. Other programs are expected to remove what it wrote, so it
 * never reports itself as missing or empty, which would make the engine distrust the watermark.
 */
export function textDestination(
  name: string,
  options: FormatOptions,
  columns: Columns,
): Omit<Destination, 'prepare'> {
  // Refuses a header that cannot be written.
  buildPreamble(options, columns.list);
  // A name with a dot may be a path or a field's own name, so both are listed.
  const fields = options.columns && withTopLevelFields(options.columns.map((from) => ({ from })));
  const { format, delimiter, encoding, header, nullText, bytes, timezone, formats } = options;
  const mapped = [format, delimiter, encoding, header, nullText, bytes, timezone, formats, options.columns];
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
    mapping: jsonHash(mapped),
    fields,
    // Only JSON Lines without a list of columns hold whole documents.
    storesUnlistedKey: columns.list === null || options.columns !== undefined,
    hasUnfilledColumns: false,
    statements: [],
    findings: [],
  };
}
