import {
  formatDiagnosis,
  formatList,
  type Rejection,
  type RunVariables,
  type SinkContext,
  SyncError,
} from '../../../src/plugin/index.js';
import type { Dialect } from '../dialect.js';
import { isAboutRows, wordsOf } from '../client/errors.js';
import type { Mode } from '../options.js';
import type { Send } from '../client/client.js';
import type { Layout } from './layout.js';
import type { Refusal } from './encode/row-encoder.js';

/** Finding a refused row takes some statements. This many over the run's budget show that the fault is not the rows'. */
const SPARE_REFUSALS = 1000;
const PARTS = 4;

const mayResend = ({ isReplay, kind }: RunVariables): boolean =>
  isReplay || kind === 'incremental' || kind === 'backfill';

/** The rows of one INSERT. */
export interface Chunk {
  columns: string[];
  /** The columns that an update leaves alone: the server made up their values, and these rows bring none. */
  spared: string[];
  rows: { row: number; sql: string }[];
}

/** Stores the rows of one batch, within one transaction. */
export class Loader {
  readonly rejections: Rejection[] = [];
  /** Rows that were left out, since the table had their key. */
  ignored = 0;

  constructor(
    private readonly dialect: Dialect,
    private readonly layout: Layout,
    private readonly context: SinkContext,
    private readonly send: Send,
  ) {}

  /** Cuts a refused chunk until the rows at fault stand alone. All others are stored. */
  async load(chunk: Chunk): Promise<void> {
    await this.run('SAVEPOINT chunk');
    const refusal = await this.attempt(chunk);
    if (refusal) await this.run('ROLLBACK TO SAVEPOINT chunk');
    await this.run('RELEASE SAVEPOINT chunk');
    if (!refusal) return;

    const { rows } = chunk;
    const { rejectBudget } = this.context;
    if (rejectBudget !== null && this.rejections.length >= rejectBudget + SPARE_REFUSALS)
      throw new SyncError(
        'permanent',
        `${this.layout.title} takes too few of the rows: ${formatDiagnosis(refusal.diagnosis)}.`,
        {
          fix: 'Correct the table, or `mode`. To go on without such rows, raise `errorLimit`.',
        },
      );
    if (rows.length === 1) this.rejections.push({ row: rows[0]!.row, ...refusal });
    const size = Math.ceil(rows.length / PARTS);
    for (let start = 0; rows.length > 1 && start < rows.length; start += size)
      await this.load({ ...chunk, rows: rows.slice(start, start + size) });
  }

  private async attempt(chunk: Chunk): Promise<Refusal | undefined> {
    const { mode, match, feeds } = this.layout;
    try {
      if (mode === 'insert' && match.length > 0 && mayResend(this.context.run))
        return await this.replay(chunk);
      const affected = await this.insert(chunk, mode);
      if (mode === 'ignore') this.ignored += chunk.rows.length - affected;
      return undefined;
    } catch (error) {
      if (!isAboutRows(error, this.dialect)) throw error;
      const { column, reason, code } = this.dialect.blame(error.cause);
      const field = feeds.find(({ name }) => name === column)?.from ?? null;
      return {
        field,
        reason: `${this.dialect.title} refused it: ${wordsOf(reason)}`,
        diagnosis: { kind: 'refused', server: this.dialect.title, code },
      };
    }
  }

  /** A row that is there already, value for value, was sent before. Any other is in the way. */
  private async replay(chunk: Chunk): Promise<Refusal | undefined> {
    const isNew = (await this.insert(chunk, 'ignore')) === chunk.rows.length;
    if (isNew || (await this.insert(chunk, 'upsert')) === 0) return undefined;
    return {
      field: null,
      reason: `The table has another row with this ${formatList(this.layout.match)}`,
      diagnosis: { kind: 'duplicate' },
    };
  }

  private async insert({ columns, spared, rows }: Chunk, mode: Mode): Promise<number> {
    const { table, match, matchesKey, hasOtherUniques, feeds } = this.layout;
    const isGuarded = this.layout.mode !== 'ignore' && (matchesKey || this.layout.mode === 'insert');
    const isText = (name: string): boolean =>
      feeds.some((feed) => feed.name === name && feed.type.kind === 'text');
    const quoted = (names: string[]): string[] => names.map((name) => this.dialect.quote(name));
    const [head, tail] = this.dialect.insert({
      table,
      mode,
      columns: quoted(columns),
      match: quoted(match),
      update: quoted(columns.filter((name) => !match.includes(name) && !spared.includes(name))),
      isStrict: isGuarded && hasOtherUniques,
      exact: quoted(isGuarded ? match.filter(isText) : []),
    });
    const sql = `${head} ${rows.map((each) => each.sql).join(',')} ${tail}`;
    return (await this.send((connection) => connection.store(sql))).affected;
  }

  private async run(sql: string): Promise<void> {
    await this.send((connection) => connection.query(sql));
  }
}
