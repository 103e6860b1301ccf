import {
  formatDiagnosis,
  formatList,
  type Rejection,
  type RunVariables,
  type SinkContext,
  SyncError,
} from '../../../src/plugin/index.js';
import { sendOrBisect } from '../../common/write/bisect.js';
import { oneLine } from '../../common/connection/errors.js';
import { type Refusal, refusedBy } from '../../common/write/rejection.js';
import type { Dialect, Mode } from '../dialect.js';
import { isAboutRows } from '../client/errors.js';
import type { SqlSession } from '../client/client.js';
import { isTextColumn, type Layout } from './layout.js';

/** When the server has refused this many rows more than the run may reject, the fault is not in the rows. */
const SPARE_REFUSALS = 1000;

const mayResend = ({ isReplay, kind }: RunVariables): boolean =>
  isReplay || kind === 'incremental' || kind === 'backfill';

/** The rows of one INSERT. */
export interface Chunk {
  columns: string[];
  /** The columns that an update leaves alone, because the server computed their values and these rows have none. */
  preserved: string[];
  rows: { row: number; sql: string }[];
}

/** Stores the rows of one batch, within one transaction. */
export class Loader {
  readonly rejections: Rejection[] = [];
  /** How many rows were left out because the table had their key. */
  ignored = 0;

  constructor(
    private readonly dialect: Dialect,
    private readonly layout: Layout,
    private readonly context: SinkContext,
    private readonly session: SqlSession,
  ) {}

  /** Stores the rows of a chunk, except for those that the server refuses. */
  load(chunk: Chunk): Promise<void> {
    const maxRejections = (this.context.rejectBudget ?? Infinity) + SPARE_REFUSALS;
    return sendOrBisect(chunk.rows, {
      parts: 4,
      send: (rows) => this.storeOrRollBack({ ...chunk, rows }),
      reject: ({ row }, refusal) => this.rejections.push({ row, ...refusal }),
      check: ({ diagnosis }) => {
        if (this.rejections.length < maxRejections) return;
        const message = `${this.layout.title} takes too few of the rows: ${formatDiagnosis(diagnosis)}.`;
        const fix = 'Correct the table, or `mode`. To go on without such rows, raise `errorLimit`.';
        throw new SyncError('permanent', message, { fix });
      },
    });
  }

  private async storeOrRollBack(chunk: Chunk): Promise<Refusal | undefined> {
    await this.session.query('SAVEPOINT chunk');
    const refusal = await this.store(chunk);
    if (refusal) await this.session.query('ROLLBACK TO SAVEPOINT chunk');
    await this.session.query('RELEASE SAVEPOINT chunk');
    return refusal;
  }

  private async store(chunk: Chunk): Promise<Refusal | undefined> {
    const { mode, match, feeds } = this.layout;
    try {
      if (mode === 'insert' && match.length > 0 && mayResend(this.context.run))
        return await this.replay(chunk);
      const affected = await this.insert(chunk, mode);
      if (mode === 'ignore') this.ignored += chunk.rows.length - affected;
      return undefined;
    } catch (error) {
      if (!isAboutRows(error, this.dialect)) throw error;
      const { column, reason, code } = this.dialect.describeRowFault(error.cause);
      const field = feeds.find(({ name }) => name === column)?.from ?? null;
      return refusedBy(this.dialect.title, code, oneLine(reason), field);
    }
  }

  /** Inserts rows that may have been sent before. A stored row with the same key must be equal in every value. */
  private async replay(chunk: Chunk): Promise<Refusal | undefined> {
    const isNew = (await this.insert(chunk, 'ignore')) === chunk.rows.length;
    if (isNew || (await this.insert(chunk, 'upsert')) === 0) return undefined;
    const reason = `The table has another row with this ${formatList(this.layout.match)}`;
    return { field: null, reason, diagnosis: { kind: 'duplicate' } };
  }

  private async insert({ columns, preserved, rows }: Chunk, mode: Mode): Promise<number> {
    const { table, match, matchesKey, hasOtherUniques } = this.layout;
    // A guarded row is refused if it collides with the row of another document, instead of changing or skipping it.
    const isGuarded = this.layout.mode !== 'ignore' && (matchesKey || this.layout.mode === 'insert');
    const quoted = (names: string[]): string[] => names.map(this.dialect.quote);
    const [head, tail] = this.dialect.insert({
      table,
      mode,
      columns: quoted(columns),
      match: quoted(match),
      update: quoted(columns.filter((name) => !match.includes(name) && !preserved.includes(name))),
      isStrict: isGuarded && hasOtherUniques,
      exact: quoted(isGuarded ? match.filter((name) => isTextColumn(this.layout, name)) : []),
    });
    const sql = `${head} ${rows.map((each) => each.sql).join(',')} ${tail}`;
    return (await this.session.store(sql)).affected;
  }
}
