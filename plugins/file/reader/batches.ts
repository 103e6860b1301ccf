import { Batch, type ReadRequest, RowError, type Unreadable } from '../../../src/plugin/index.js';
import { formatJson } from '../../common/bson/value-text.js';
import type { Row } from './table.js';

const MAX_RECORDS = 50_000;
const MAX_BYTES = 4 * 1024 * 1024;

function encode(row: Row, key: readonly string[]): { bytes: Uint8Array; identity?: string } {
  const document = row.document();
  const missing = key.find((field) => document[field] == null);
  if (missing !== undefined) throw new RowError(missing, 'the key has no value', { kind: 'missing' });
  const bytes = Batch.encode(document);
  return key.length === 0
    ? { bytes }
    : { bytes, identity: formatJson(key.map((field): unknown => document[field])) };
}

/**
 * Encodes rows into batches. A row that cannot be converted goes into `unreadable`. A batch's position is the number of
 * its last line.
 */
export async function* buildBatches(
  file: string,
  groups: AsyncIterable<Row[]>,
  key: readonly string[],
  { records = MAX_RECORDS, bytes = MAX_BYTES }: ReadRequest['batchLimit'] = {},
): AsyncGenerator<Batch> {
  let documents: Uint8Array[] = [];
  let unreadable: Unreadable[] = [];
  const keys = new Set<string>();
  let size = 0;
  let position = 0;
  const flush = (): Batch => {
    const batch = Batch.from(documents, { position, unreadable });
    [documents, unreadable, size] = [[], [], 0];
    keys.clear();
    return batch;
  };

  for await (const rows of groups) {
    for (const row of rows) {
      let encoded;
      try {
        encoded = encode(row, key);
      } catch (error) {
        const { line, text } = row;
        const place = `${file}, line ${line}`;
        const { field = null, diagnosis = { kind: 'unreadable' } } = error instanceof RowError ? error : {};
        unreadable.push({
          document: { file, line, text },
          field,
          reason: `${(error as Error).message} (${place})`,
          diagnosis: { ...diagnosis, place },
        });
      }
      if (encoded?.identity !== undefined) {
        // A key may appear only once in a batch. So a repeated key starts the next batch, where its row gets a greater
        // version.
        if (keys.has(encoded.identity)) yield flush();
        keys.add(encoded.identity);
      }
      if (encoded) documents.push(encoded.bytes);
      size += encoded?.bytes.length ?? row.text.length;
      position = row.lastLine;
      const count = documents.length + unreadable.length;
      if (count >= Math.min(records, MAX_RECORDS) || size >= Math.min(bytes, MAX_BYTES)) yield flush();
    }
  }
  if (documents.length + unreadable.length > 0) yield flush();
}
