// Both sides are hashed by the server, in the table's own types, so equal rows have equal digests.
import { createHash } from 'node:crypto';
import {
  type Batch,
  DIGEST_BYTES,
  type InspectRequest,
  type ReadBack,
  type ReadBackRequest,
  type Snapshot,
  SyncError,
} from '../../../../src/plugin/index.js';
import { EXTERNAL_TABLE, ExternalTable, keyLayout, type Query } from '../external-table.js';
import type { LayoutColumn } from '../layout.js';
import { SchemaManager } from '../schema-manager.js';
import type { ClickHouseServer } from '../../client/server.js';
import { displayName } from '../../sql/quote.js';
import { readTable } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { takeSnapshot } from './snapshot.js';
import { hashOf, type Subject, subjectOf } from './comparison.js';

/** Goes by the table as it is now, without the columns that a run would add. */
export async function openReadBack(
  server: ClickHouseServer,
  target: Target,
  request: InspectRequest,
  wanted: ReadBackRequest,
): Promise<ReadBack> {
  const table = await readTable(server, target.table);
  if (!table)
    throw SyncError.refused(`The table ${displayName(target.table)} does not exist.`, '`sync run` makes it.');
  const layout = await new SchemaManager(server, target, request, table).layout();
  return new ClickHouseReadBack(server, await subjectOf(table, target, layout, request, wanted));
}

/** A digest of another size would shift every later one, and rows would be judged by garbage. */
function misshapen(): SyncError {
  return new SyncError(
    'permanent',
    'ClickHouse sent digests of an unexpected size, so nothing can be compared.',
  );
}

class ClickHouseReadBack implements ReadBack {
  readonly keys: ExternalTable;
  readonly documents: ExternalTable;

  constructor(
    readonly server: ClickHouseServer,
    readonly subject: Subject,
  ) {
    this.keys = new ExternalTable(server, keyLayout(subject.layout));
    this.documents = new ExternalTable(server, subject.layout);
  }

  get keepsToWindow(): boolean {
    return this.subject.inWindow !== undefined;
  }

  get skipped(): string[] {
    const { compared, scanned } = this.subject;
    return compared.filter((column) => !scanned.includes(column)).map(({ name }) => name);
  }

  async *rows(): AsyncGenerator<Buffer> {
    const { keyHash, scanned, current, inWindow = '1' } = this.subject;
    const query = `SELECT ${keyHash}, ${hashOf(scanned)} ${current} AND ${inWindow} FORMAT RowBinary`;
    let rest: Buffer = Buffer.alloc(0);
    for await (const chunk of this.server.stream(query)) {
      const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
      const whole = bytes.length - (bytes.length % DIGEST_BYTES);
      rest = bytes.subarray(whole);
      yield bytes.subarray(0, whole);
    }
    if (rest.length > 0) throw misshapen();
  }

  /** A document that does not fit has the digest of its key alone. One whose key does not fit matches no row. */
  async digest(batch: Batch): Promise<Buffer> {
    const { subject } = this;
    const digests = Buffer.alloc(batch.length * DIGEST_BYTES);
    const select = (columns: LayoutColumn[]): string =>
      `SELECT ${subject.keyHash}, ${hashOf(columns)} FROM ${EXTERNAL_TABLE} FORMAT RowBinary`;
    /** Returns the rows that it could not fill in. Without `only`, it takes all. */
    const fill = async (enclosure: ExternalTable, query: Query, only?: number[]): Promise<number[]> => {
      const { answers, rejections } = await enclosure.query(only ? batch.select(only) : batch, query);
      for (const { rows, reply } of answers) {
        if (reply.length !== rows.length * DIGEST_BYTES) throw misshapen();
        if (rows.length === batch.length) reply.copy(digests);
        else
          rows.forEach((row, index) =>
            reply.copy(
              digests,
              (only?.[row] ?? row) * DIGEST_BYTES,
              index * DIGEST_BYTES,
              (index + 1) * DIGEST_BYTES,
            ),
          );
      }
      return rejections.map(({ row }) => only?.[row] ?? row).sort((a, b) => a - b);
    };
    const ofValues: Query = (present) => {
      const { known, clause } = subject.enclosed(present);
      return clause + select(subject.scanned.filter((column) => known.includes(column)));
    };
    const misfits = subject.compared.length > 0 ? await fill(this.documents, ofValues) : undefined;
    for (const row of await fill(this.keys, () => select([]), misfits))
      createHash('sha256')
        .update(batch.document(row))
        .digest()
        .copy(digests, row * DIGEST_BYTES, 0, 8);
    return digests;
  }

  snapshot(keyHashes: readonly bigint[]): Promise<Snapshot> {
    return takeSnapshot(this, keyHashes);
  }
}
