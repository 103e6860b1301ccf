import {
  type Batch,
  type Json,
  type Rejection,
  type Sink,
  type SinkContext,
  SyncError,
  type WriteResult,
} from '../../src/plugin/index.js';
import { Output } from '../shared/output.js';
import type { Wants } from './alter.js';
import type { FieldShape } from './census.js';
import { type Encoded, RowEncoder, type RowGroup } from './encode/row-encoder.js';
import { isAboutRows, isFromView, serverWords } from './errors.js';
import { Inserter } from './insert.js';
import type { Layout } from './layout.js';
import { unmatchedFields } from './sample-checks.js';
import type { Server } from './server.js';

/** Finding a refused row takes some inserts. This many over the run's budget show that the fault is not the rows'. */
const SPARE_REFUSALS = 100;
const MOST_REPORTED = 100;

export class ClickHouseSink implements Sink {
  private readonly out = new Output();
  private readonly inserter: Inserter;
  private encoder: RowEncoder;
  /** Wants that were put to the coordinator, so that one it declined is not put again. */
  private readonly asked = new Set<string>();
  /** Fields without a column that a warning has named. */
  private readonly reported = new Set<string>();

  constructor(
    server: Server,
    private layout: Layout,
    private readonly context: SinkContext,
  ) {
    this.inserter = new Inserter(server);
    this.encoder = new RowEncoder(layout, this.out);
  }

  async write(batch: Batch): Promise<WriteResult> {
    let encodeTime = 0;
    // Each further turn has a new layout.
    for (;;) {
      const start = performance.now();
      const encoded = this.encoder.encode(batch);
      encodeTime += performance.now() - start;

      // A new field gets its column before its first value is written.
      const wants = this.newWants(encoded);
      if (wants && (await this.revise(wants))) continue;
      const refused = this.context.dryRun ? [] : await this.send(encoded);
      if (!refused) continue;
      const { rejections, converted } = encoded;
      return {
        rejections: [...rejections, ...refused],
        converted,
        warnings: this.warnings(encoded),
        encodeTime,
      };
    }
  }

  /** Returns the rows that the server refused, or undefined if the table has changed and the rows no longer suit it. */
  private async send(encoded: Encoded): Promise<Rejection[] | undefined> {
    const refused: Rejection[] = [];
    for (const group of encoded.groups) {
      const error = await this.attempt(encoded, group);
      if (!error) continue;
      if (await this.revise({ unplaced: [], spilled: [] })) return undefined;
      await this.isolate(encoded, group, error, refused);
    }
    return refused;
  }

  /** Returns the error of an insert that stored nothing and may be worth another look. Others are thrown. */
  private async attempt(encoded: Encoded, group: RowGroup): Promise<SyncError | undefined> {
    try {
      await this.inserter.insert(this.layout, encoded, group);
      return undefined;
    } catch (thrown) {
      const error = SyncError.from(thrown);
      if (error.kind !== 'permanent' || isFromView(error)) throw error;
      return error;
    }
  }

  /** Halves a refused insert until the rows at fault stand alone. All others land. */
  private async isolate(
    encoded: Encoded,
    { columns, rows }: RowGroup,
    error: SyncError,
    refused: Rejection[],
  ): Promise<void> {
    const { rejectBudget } = this.context;
    if (!isAboutRows(error) || (rejectBudget !== null && refused.length >= rejectBudget + SPARE_REFUSALS))
      throw error;
    if (rows.length === 1) {
      refused.push({ row: rows[0]!, field: null, reason: `ClickHouse refused it: ${serverWords(error)}` });
      return;
    }
    const middle = Math.ceil(rows.length / 2);
    for (const half of [rows.slice(0, middle), rows.slice(middle)]) {
      const again = await this.attempt(encoded, { columns, rows: half });
      if (again) await this.isolate(encoded, { columns, rows: half }, again, refused);
    }
  }

  private newWants({ unplaced, spilled }: Encoded): Wants | undefined {
    const { newFields, widens } = this.layout;
    const unasked = (kind: string, fields: FieldShape[]): FieldShape[] =>
      fields.filter(({ path, shape }) => addIfNew(this.asked, [kind, path, shape]));
    const wants = {
      unplaced: newFields === 'add' || newFields === 'fail' ? unasked('unplaced', unplaced) : [],
      spilled: widens ? unasked('spilled', spilled) : [],
    };
    return wants.unplaced.length + wants.spilled.length > 0 ? wants : undefined;
  }

  /** Resolves true if the layout has changed. */
  private async revise(wants: Wants): Promise<boolean> {
    const layout = (await this.context.revise(wants as unknown as Json)) as unknown as Layout;
    if (JSON.stringify(layout) === JSON.stringify(this.layout)) return false;
    this.layout = layout;
    this.encoder = new RowEncoder(layout, this.out);
    return true;
  }

  private warnings({ unplaced }: Encoded): string[] {
    const news =
      this.reported.size < MOST_REPORTED ? unplaced.filter(({ path }) => addIfNew(this.reported, path)) : [];
    const unmatched = unmatchedFields(this.layout, news);
    return [...this.layout.warnings, ...(unmatched ? [`${unmatched.message} ${unmatched.fix}`] : [])];
  }
}

function addIfNew(set: Set<string>, item: unknown): boolean {
  const { size } = set;
  return set.add(JSON.stringify(item)).size > size;
}
