// Reads a table back for `verify`. The server hashes both the rows and the documents, in the table's own types, so a
// row has the same digest as its document.
import {
  type Batch,
  DIGEST_BYTES,
  type ReadBack,
  type ReadBackRequest,
  shortHash,
  type Snapshot,
  SyncError,
} from '../../../../src/plugin/index.js';
import { EXTERNAL_TABLE, ExternalTable, keyLayout, type Query } from '../external-table.js';
import type { LayoutColumn } from '../layout.js';
import { buildLayout } from '../schema/build-layout.js';
import type { ClickHouseServer } from '../../client/server.js';
import { displayName } from '../../sql/quote.js';
import { readTable } from '../../sql/catalog.js';
import type { Target } from '../target.js';
import { takeSnapshot } from './snapshot.js';
import { hashColumns, type ComparisonPlan, planComparison } from './comparison.js';

/** Uses the table as it is now, without the columns that a run would add. */
export async function openReadBack(
  server: ClickHouseServer,
  target: Target,
  wanted: ReadBackRequest,
): Promise<ReadBack> {
  const table = await readTable(server, target.table);
  if (!table)
    throw SyncError.refused(`The table ${displayName(target.table)} does not exist.`, '`sync run` makes it.');
  const layout = await buildLayout(server, table, target);
  return new ClickHouseReadBack(server, await planComparison(table, target, layout, wanted));
}

/** A digest of another size would shift every later one, and the comparison would be meaningless. */
function digestSizeError(): SyncError {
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
    readonly plan: ComparisonPlan,
  ) {
    this.keys = new ExternalTable(server, keyLayout(plan.layout));
    this.documents = new ExternalTable(server, plan.layout);
  }

  get keepsToWindow(): boolean {
    return this.plan.inWindow !== undefined;
  }

  get skipped(): string[] {
    const { compared, scanned } = this.plan;
    return compared.filter((column) => !scanned.includes(column)).map(({ name }) => name);
  }

  async *rows(): AsyncGenerator<Buffer> {
    const { keyHash, scanned, current, inWindow = '1' } = this.plan;
    const query = `SELECT ${keyHash}, ${hashColumns(scanned)} ${current} AND ${inWindow} FORMAT RowBinary`;
    let rest: Buffer = Buffer.alloc(0);
    for await (const chunk of this.server.stream(query)) {
      const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
      const whole = bytes.length - (bytes.length % DIGEST_BYTES);
      rest = bytes.subarray(whole);
      yield bytes.subarray(0, whole);
    }
    if (rest.length > 0) throw digestSizeError();
  }

  /** A document that does not fit has the digest of its key alone. One whose key does not fit matches no row. */
  async digest(batch: Batch): Promise<Buffer> {
    const { plan } = this;
    const digests = Buffer.alloc(batch.length * DIGEST_BYTES);
    const select = (columns: LayoutColumn[]): string =>
      `SELECT ${plan.keyHash}, ${hashColumns(columns)} FROM ${EXTERNAL_TABLE} FORMAT RowBinary`;
    /** Fills in the digests of the rows in `only`, or of all rows. Returns the rows that do not fit. */
    const fill = async (external: ExternalTable, query: Query, only?: number[]): Promise<number[]> => {
      const { answers, rejections } = await external.query(only ? batch.select(only) : batch, query);
      for (const { rows, reply } of answers) {
        if (reply.length !== rows.length * DIGEST_BYTES) throw digestSizeError();
        if (rows.length === batch.length) reply.copy(digests);
        else {
          rows.forEach((row, index) => {
            const start = index * DIGEST_BYTES;
            reply.copy(digests, (only?.[row] ?? row) * DIGEST_BYTES, start, start + DIGEST_BYTES);
          });
        }
      }
      return rejections.map(({ row }) => only?.[row] ?? row).sort((a, b) => a - b);
    };
    const ofValues: Query = (present) => {
      const { known, clause } = plan.withDefaults(present);
      return clause + select(plan.scanned.filter((column) => known.includes(column)));
    };
    const misfits = plan.compared.length > 0 ? await fill(this.documents, ofValues) : undefined;
    for (const row of await fill(this.keys, () => select([]), misfits))
      digests.write(shortHash(batch.document(row)), row * DIGEST_BYTES, 'hex');
    return digests;
  }

  snapshot(keyHashes: readonly bigint[]): Promise<Snapshot> {
    return takeSnapshot(this, keyHashes);
  }
}
