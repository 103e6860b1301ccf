import { Batch, type BatchMarks, type ReadRequest, type Unreadable } from '../../../src/plugin/index.js';
import { ConversionError } from '../../common/convert/loss.js';
import { describeFailure } from '../writer/encode/rules.js';
import { type Row, typeText } from '../types.js';
import { decoder } from '../decode.js';
import { placeOf } from './keyset.js';
import type { Column, Source } from './source.js';

const BATCH_BYTES = 8 * 1024 * 1024;

export interface Batching {
  /** The query's first columns, which make the document. */
  columns: readonly Column[];
  limit?: ReadRequest['batchLimit'];
  /** Sees each row first. */
  check?(row: Row): void;
  marks?(last: Row): BatchMarks;
}

function encoder(source: Source, columns: readonly Column[]): (row: Row) => Uint8Array | Unreadable {
  const decoders = columns.map(({ type }) => decoder(type, source));
  // Unlike an object, it keeps the order of names that are numbers.
  const document = new Map<string, unknown>();
  return (row) => {
    let at = 0;
    try {
      for (; at < columns.length; at++) document.set(columns[at]!.name, decoders[at]!(row[at] ?? null));
      return Batch.encode(document);
    } catch (error) {
      if (!(error instanceof ConversionError)) throw error;
      const texts = placeOf(row.slice(0, columns.length), columns);
      return {
        document: Object.fromEntries(columns.map(({ name }, index) => [name, texts[index]])),
        field: columns[at]!.name,
        reason: describeFailure(texts[at], error),
        diagnosis: { kind: 'misfit', valueType: 'string', wantedType: typeText(columns[at]!.type) },
      };
    }
  };
}

/** The rows of a query, in batches of bounded size. */
export async function* batchesOf(source: Source, sql: string, batching: Batching): AsyncGenerator<Batch> {
  const encode = encoder(source, batching.columns);
  const mostRows = Math.min(source.options.batchSize, batching.limit?.records ?? Infinity);
  const mostBytes = Math.min(BATCH_BYTES, batching.limit?.bytes ?? Infinity);
  let documents: Uint8Array[] = [];
  let unreadable: Unreadable[] = [];
  let bytes = 0;
  let last: Row | undefined;
  const take = (row: Row): Batch => {
    const batch = Batch.from(documents, {
      ...batching.marks?.(row),
      ...(unreadable.length > 0 && { unreadable }),
    });
    [documents, unreadable, bytes, last] = [[], [], 0, undefined];
    return batch;
  };

  for await (const rows of source.server.stream(sql)) {
    for (const row of rows) {
      batching.check?.(row);
      const encoded = encode(row);
      if (encoded instanceof Uint8Array) {
        documents.push(encoded);
        bytes += encoded.length;
      } else unreadable.push(encoded);
      last = row;
      if (documents.length + unreadable.length >= mostRows || bytes >= mostBytes) yield take(row);
    }
  }
  if (last) yield take(last);
}
