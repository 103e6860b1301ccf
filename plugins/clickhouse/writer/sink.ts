import { randomUUID } from 'node:crypto';
import {
  type Batch,
  type Json,
  type Rejection,
  type Sink,
  type SinkContext,
  SyncError,
  type WriteResult,
} from '../../../src/plugin/index.js';
import { LookalikeGuard } from '../../common/write/lookalike-guard.js';
import type { SchemaChangeRequest } from './schema/alter.js';
import type { ObservedType } from './field-stats.js';
import { type Encoded, PART_BYTES, RowEncoder } from './encode/row-encoder.js';
import { isAboutRows, isFromView, rejectionFor, withoutValues } from '../client/errors.js';
import type { Layout } from './layout.js';
import { Remover } from './deletes.js';
import { unmatchedFields } from './checks/sample.js';
import type { ClickHouseServer } from '../client/server.js';

/** Finding a refused row takes some inserts. This many over the run's budget show that the fault is not the rows'. */
const SPARE_REFUSALS = 100;
const MOST_REPORTED = 100;

export class ClickHouseSink implements Sink {
  private encoder: RowEncoder;
  private readonly lookalikes: LookalikeGuard;
  /** Wants that were put to the coordinator, so that one it declined is not put again. */
  private readonly asked = new Set<string>();
  /** Fields without a column that a warning has named. */
  private readonly reported = new Set<string>();

  constructor(
    private readonly server: ClickHouseServer,
    private layout: Layout,
    private readonly context: SinkContext,
  ) {
    this.encoder = new RowEncoder(layout);
    this.lookalikes = new LookalikeGuard(layout.name, layout.guardedFields);
  }

  async write(batch: Batch): Promise<WriteResult> {
    const result: Required<WriteResult> = { rejections: [], converted: {}, warnings: [], encodeTime: 0 };
    const refused: Rejection[] = [];
    // Each further turn has the next part of the batch, or the same part and a new layout.
    for (let start = 0; start < batch.length;) {
      const began = performance.now();
      const encoded = this.encoder.encode(batch, { start, bytes: PART_BYTES });
      result.encodeTime += performance.now() - began;

      this.lookalikes.check(
        batch,
        encoded.unmapped.map(({ path }) => path.join('.')),
      );
      // A new field gets its column before its first value is written.
      const wants = this.newWants(encoded);
      if (wants && (await this.revise(wants))) continue;
      if (!this.context.run.dryRun && !(await this.send(batch, encoded, refused))) continue;

      result.rejections = result.rejections.concat(encoded.rejections);
      for (const [what, count] of Object.entries(encoded.converted))
        result.converted[what] = (result.converted[what] ?? 0) + count;
      result.warnings.push(...this.unmatched(encoded));
      start = encoded.end;
    }
    return {
      ...result,
      rejections: [...result.rejections, ...refused],
      warnings: [...this.layout.warnings, ...result.warnings],
    };
  }

  async delete(batch: Batch): Promise<void> {
    if (!this.context.run.dryRun) await new Remover(this.server, this.layout).remove(batch);
  }

  /** Adds the rows that the server refuses to `refused`. False if the table has changed and the rows no longer suit it. */
  private async send(batch: Batch, { groups, body }: Encoded, refused: Rejection[]): Promise<boolean> {
    const { length } = refused;
    for (const { rows } of groups) {
      const error = await this.insert(body ?? this.bodyOf(batch, rows));
      if (!error) continue;
      if (await this.revise({ unmapped: [], overflowed: [] })) {
        refused.length = length;
        return false;
      }
      await this.isolate(batch, rows, error, refused);
    }
    return true;
  }

  /** For rows of one group. */
  private bodyOf(batch: Batch, rows: number[]): Buffer[] {
    return this.encoder.encode(batch.select(rows)).body!;
  }

  /** Returns the error of an insert that stored nothing and may be worth another look. Others are thrown. */
  private async insert(body: Buffer[]): Promise<SyncError | undefined> {
    const { target, settings } = this.layout;
    try {
      await this.server.send(`INSERT INTO ${target} FORMAT ${this.encoder.format}`, {
        body,
        // With no token, or one used before, the server would silently drop a deliberate re-send.
        settings: { ...settings, insert_deduplication_token: randomUUID() },
      });
      return undefined;
    } catch (thrown) {
      const error = SyncError.from(thrown);
      if (error.kind !== 'permanent' || isFromView(error)) throw error;
      return error;
    }
  }

  /** Halves a refused insert until the rows at fault stand alone. All others land. */
  private async isolate(batch: Batch, rows: number[], error: SyncError, refused: Rejection[]): Promise<void> {
    const { rejectBudget } = this.context;
    if (!isAboutRows(error) || (rejectBudget !== null && refused.length >= rejectBudget + SPARE_REFUSALS))
      throw withoutValues(error, this.server.address);
    if (rows.length === 1) {
      refused.push(rejectionFor(rows[0]!, error));
      return;
    }
    const middle = Math.ceil(rows.length / 2);
    for (const half of [rows.slice(0, middle), rows.slice(middle)]) {
      const again = await this.insert(this.bodyOf(batch, half));
      if (again) await this.isolate(batch, half, again, refused);
    }
  }

  private newWants({ unmapped, overflowed }: Encoded): SchemaChangeRequest | undefined {
    const { newFields, widens } = this.layout;
    const unasked = (kind: string, fields: ObservedType[]): ObservedType[] =>
      fields.filter(({ path, type }) => addIfNew(this.asked, [kind, path, type]));
    const wants = {
      unmapped: newFields === 'add' || newFields === 'fail' ? unasked('unmapped', unmapped) : [],
      overflowed: widens ? unasked('overflowed', overflowed) : [],
    };
    return wants.unmapped.length + wants.overflowed.length > 0 ? wants : undefined;
  }

  /** Resolves true if the layout has changed. */
  private async revise(wants: SchemaChangeRequest): Promise<boolean> {
    const layout = (await this.context.revise(wants as unknown as Json)) as unknown as Layout;
    if (JSON.stringify(layout) === JSON.stringify(this.layout)) return false;
    this.layout = layout;
    this.encoder = new RowEncoder(layout);
    return true;
  }

  private unmatched({ unmapped, unmappedInItems }: Encoded): string[] {
    const fields = [...unmapped, ...unmappedInItems];
    const news =
      this.reported.size < MOST_REPORTED ? fields.filter(({ path }) => addIfNew(this.reported, path)) : [];
    const unmatched = unmatchedFields(this.layout, news);
    return unmatched ? [`${unmatched.message} ${unmatched.fix}`] : [];
  }
}

function addIfNew(set: Set<string>, item: unknown): boolean {
  const { size } = set;
  return set.add(JSON.stringify(item)).size > size;
}
