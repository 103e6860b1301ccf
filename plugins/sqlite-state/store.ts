import type { Database } from 'better-sqlite3';
import type {
  Fingerprints,
  Json,
  Lease,
  LockHolder,
  PluginStateEntry,
  RejectStatus,
  RejectSummary,
  Revision,
  RunRecord,
  StateStore,
  StreamKey,
} from '../../src/plugin/index.js';
import { isRebuildJobName } from '../../src/plugin/index.js';
import { attempt, checksum, OF_STREAM } from './database.js';
import { SqliteLease } from './lease.js';
import { findLiveHolder, Lock } from './lock.js';
import { readPluginState } from './plugin-state.js';
import { readRevisions } from './revisions.js';

const REJECT_COLUMNS = 'key, status, field, reason, summary, run, time, digest';
const SELECT_REJECTS = `SELECT ${REJECT_COLUMNS} FROM rejects WHERE ${OF_STREAM}`;
const REJECTS_PER_PAGE = 500;

/** Reads the state file. It changes only a job's small values, and leaves all else to the `SqliteLease` that `lock` returns. */
export class SqliteStore implements StateStore {
  constructor(
    private readonly database: Database,
    readonly location: string,
  ) {}

  lock(job: string, timeout: number): Promise<Lease> {
    return this.attempt(() => new SqliteLease(this.database, job, new Lock(this.database, job, timeout)));
  }

  holder(job: string): Promise<LockHolder | undefined> {
    return this.attempt(() => findLiveHolder(this.database, job));
  }

  async jobs(): Promise<string[]> {
    const withState = await this.selectValues<string>('SELECT DISTINCT job FROM revisions', {});
    const all = await this.selectValues<string>(
      'SELECT job FROM revisions UNION SELECT job FROM runs UNION SELECT job FROM notes',
      {},
    );
    // A rebuild that has ended leaves only notes.
    return all.filter((job) => !isRebuildJobName(job) || withState.includes(job));
  }

  streams(job: string): Promise<StreamKey[]> {
    const sql = 'SELECT DISTINCT job, node, stream FROM revisions WHERE job = @job ORDER BY node, stream';
    return this.select(sql, { job });
  }

  revisions(key: StreamKey, limit = -1): Promise<Revision[]> {
    return this.attempt(() => readRevisions(this.database, key, limit));
  }

  async generation(key: StreamKey): Promise<number | undefined> {
    const sql = `SELECT generation FROM generations WHERE ${OF_STREAM}`;
    return (await this.selectValues<number>(sql, key))[0];
  }

  async fingerprints(key: StreamKey): Promise<Fingerprints | undefined> {
    const sql = `SELECT checksum, data FROM fingerprints WHERE ${OF_STREAM}`;
    const [row] = await this.select<{ checksum: string; data: Buffer }>(sql, key);
    return row && checksum(row.data) === row.checksum ? row.data.toString('base64') : undefined;
  }

  pluginState(key: StreamKey, only?: Parameters<StateStore['pluginState']>[1]): Promise<PluginStateEntry[]> {
    return this.attempt(() => [...readPluginState(this.database, key, Date.now(), only)]);
  }

  async *eachPluginStateEntry(key: StreamKey, time: number): AsyncGenerator<PluginStateEntry> {
    const entries = readPluginState(this.database, key, time);
    try {
      for (;;) {
        const next = await this.attempt(() => entries.next());
        if (next.done) return;
        yield next.value;
      }
    } finally {
      // An open query would keep the snapshot from ending.
      entries.return();
    }
  }

  async snapshot<Result>(read: () => Promise<Result>): Promise<Result> {
    await this.attempt(() => this.database.exec('BEGIN'));
    try {
      return await read();
    } finally {
      await this.attempt(() => this.database.exec('ROLLBACK'));
    }
  }

  rejects(key: StreamKey): Promise<RejectSummary[]> {
    return this.select(`${SELECT_REJECTS} ORDER BY rowid`, key);
  }

  async *eachReject(key: StreamKey): AsyncGenerator<RejectSummary> {
    // With the index, SQLite would sort all of the stream's rejects for each page.
    const sql = `SELECT rowid, ${REJECT_COLUMNS} FROM rejects NOT INDEXED
      WHERE rowid > @after AND ${OF_STREAM} ORDER BY rowid LIMIT ${REJECTS_PER_PAGE}`;
    const [first] = await this.selectValues<number | null>(
      `SELECT min(rowid) FROM rejects WHERE ${OF_STREAM}`,
      key,
    );
    if (first == null) return;
    for (let after = first - 1; ;) {
      const page = await this.select<RejectSummary & { rowid: number }>(sql, { ...key, after });
      for (const { rowid, ...reject } of page) {
        after = rowid;
        yield reject;
      }
      if (page.length < REJECTS_PER_PAGE) return;
    }
  }

  async rejectCounts(key: StreamKey): Promise<Record<RejectStatus, number>> {
    const [counts] = await this.select<Record<RejectStatus, number>>(
      `SELECT count(*) FILTER (WHERE status = 'new') AS new,
              count(*) FILTER (WHERE status = 'tolerated') AS tolerated,
              count(*) FILTER (WHERE status = 'dismissed') AS dismissed
       FROM rejects WHERE ${OF_STREAM}`,
      key,
    );
    return counts!;
  }

  recentRejects(key: StreamKey, limit: number): Promise<RejectSummary[]> {
    const sql = `${SELECT_REJECTS} AND status != 'dismissed' ORDER BY time DESC, rowid LIMIT @limit`;
    return this.select(sql, { ...key, limit });
  }

  async rejectedDocument(key: StreamKey, rejectKey: string): Promise<string | undefined> {
    const sql = `SELECT document FROM rejects WHERE ${OF_STREAM} AND key = @key`;
    const [document] = await this.selectValues<Buffer>(sql, { ...key, key: rejectKey });
    return document?.toString('base64');
  }

  async runs(job: string, limit: number): Promise<RunRecord[]> {
    const rows = await this.select<RunRecord & { summary: string | null }>(
      'SELECT id, job, started_at AS startedAt, summary FROM runs WHERE job = @job ORDER BY id DESC LIMIT @limit',
      { job, limit },
    );
    return rows.map((row) => ({ ...row, summary: JSON.parse(row.summary ?? 'null') as Json }));
  }

  jobValue(job: string, name: string): Promise<Json> {
    return this.attempt(() => this.readJobValue(job, name));
  }

  updateJobValue(job: string, name: string, change: (value: Json) => Json): Promise<void> {
    const { database } = this;
    const update = (): void => {
      const value = change(this.readJobValue(job, name));
      if (value === null) database.prepare('DELETE FROM notes WHERE job = ? AND name = ?').run(job, name);
      else database.prepare('REPLACE INTO notes VALUES (?, ?, ?)').run(job, name, JSON.stringify(value));
    };
    return this.attempt(() => {
      database.transaction(update).immediate();
    });
  }

  close(): Promise<void> {
    return this.attempt(() => void this.database.close());
  }

  private readJobValue(job: string, name: string): Json {
    const text = this.database
      .prepare<string[], string>('SELECT value FROM notes WHERE job = ? AND name = ? AND json_valid(value)')
      .pluck()
      .get(job, name);
    return JSON.parse(text ?? 'null') as Json;
  }

  private select<Row>(sql: string, parameters: object): Promise<Row[]> {
    return this.attempt(() => this.database.prepare<[object], Row>(sql).all(parameters));
  }

  /** Like `select`, for a query with one column. */
  private selectValues<Value>(sql: string, parameters: object): Promise<Value[]> {
    return this.attempt(() => this.database.prepare<[object], Value>(sql).pluck().all(parameters));
  }

  private attempt<Result>(work: () => Result): Promise<Result> {
    return attempt(this.location, work);
  }
}
