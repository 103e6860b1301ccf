import type { Database } from 'better-sqlite3';
import {
  type Json,
  type Lease,
  type LockHolder,
  type StreamCommit,
  type StreamKey,
  SyncError,
} from '../../src/plugin/index.js';
import { attempt, checksum, OF_STREAM } from './database.js';
import { eraseTraces, keepErasing } from './erasure.js';
import type { Lock } from './lock.js';
import { savePluginState } from './plugin-state.js';
import { pruneJob } from './retention.js';
import { addRevision } from './revisions.js';

/** Makes all changes that need a job's lock. */
export class SqliteLease implements Lease {
  private readonly finishErasing: () => void;

  constructor(
    private readonly database: Database,
    private readonly job: string,
    private readonly lock: Lock,
  ) {
    this.finishErasing = keepErasing(database);
  }

  get holder(): LockHolder {
    return this.lock.holder;
  }

  commit(changes: StreamCommit[]): Promise<number[]> {
    const time = Date.now();
    return this.write(() =>
      changes.map((change) => {
        this.saveRejects(change);
        this.saveFingerprints(change);
        savePluginState(this.database, change);
        return addRevision(this.database, change, time);
      }),
    );
  }

  async eraseTraces(): Promise<string[]> {
    const { database } = this;
    // The triggers count only rejects, but fingerprints and plugin state leave traces too.
    await this.write(() => database.exec('UPDATE erasure SET removed = removed + 1'));
    if (eraseTraces(database)) return [];
    throw new SyncError('transient', `Deleted values may be left in ${database.name} or its log.`, {
      fix: 'Another process is reading the file for a long time, or its disk is full. Try again.',
    });
  }

  remove(key: StreamKey): Promise<void> {
    return this.write(() => {
      savePluginState(this.database, { key, clearsPluginState: true });
      for (const table of ['revisions', 'generations', 'fingerprints', 'rejects'])
        this.database.prepare(`DELETE FROM ${table} WHERE ${OF_STREAM}`).run(key);
    });
  }

  nextGeneration(key: StreamKey, floor: number): Promise<number> {
    const sql = `INSERT INTO generations VALUES (@job, @node, @stream, @floor)
      ON CONFLICT DO UPDATE SET generation = max(generation + 1, @floor) RETURNING generation`;
    const parameters = { ...key, floor };
    return this.write(() => this.database.prepare<[object], number>(sql).pluck().get(parameters)!);
  }

  dismiss(key: StreamKey, rejectKeys?: string[]): Promise<number> {
    const sql = `UPDATE rejects SET status = 'dismissed', time = @now WHERE ${OF_STREAM} AND status != 'dismissed'
      AND (@keys IS NULL OR key IN (SELECT value FROM json_each(@keys)))`;
    const keys = rejectKeys ? JSON.stringify(rejectKeys) : null;
    return this.write(() => this.database.prepare(sql).run({ ...key, now: Date.now(), keys }).changes);
  }

  async transaction<Result>(work: () => Promise<Result>): Promise<Result> {
    const { database } = this;
    if (database.inTransaction) return work();
    await attempt(database.name, () => database.exec('BEGIN IMMEDIATE'));
    try {
      this.lock.assertHeld();
      const result = await work();
      await attempt(database.name, () => database.exec('COMMIT'));
      return result;
    } finally {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (database.inTransaction as boolean) database.exec('ROLLBACK');
    }
  }

  startRun(startedAt: number): Promise<number> {
    return this.write(() => {
      const insert = this.database.prepare('INSERT INTO runs (job, started_at) VALUES (?, ?)');
      const id = Number(insert.run(this.job, startedAt).lastInsertRowid);
      pruneJob(this.database, this.job);
      return id;
    });
  }

  finishRun(id: number, summary: Json): Promise<void> {
    return this.write(() => {
      this.database.prepare('UPDATE runs SET summary = ? WHERE id = ?').run(JSON.stringify(summary), id);
    });
  }

  release(): Promise<void> {
    this.lock.release();
    this.finishErasing();
    return Promise.resolve();
  }

  private saveRejects({ key, rejects = [], resolved = [], tolerate }: StreamCommit): void {
    const remove = this.database.prepare(`DELETE FROM rejects WHERE ${OF_STREAM} AND key = @key`);
    for (const rejectKey of resolved) remove.run({ ...key, key: rejectKey });
    const save = this.database.prepare(
      `REPLACE INTO rejects
       VALUES (@job, @node, @stream, @key, @status, @field, @reason, @summary, @run, @time, @digest, @document)`,
    );
    for (const reject of rejects)
      save.run({ ...key, ...reject, document: Buffer.from(reject.document, 'base64') });
    if (tolerate) {
      this.database
        .prepare(`UPDATE rejects SET status = 'tolerated' WHERE ${OF_STREAM} AND status = 'new'`)
        .run(key);
    }
  }

  private saveFingerprints({ key, fingerprints }: StreamCommit): void {
    this.database.prepare(`DELETE FROM fingerprints WHERE ${OF_STREAM}`).run(key);
    if (!fingerprints) return;
    const data = Buffer.from(fingerprints, 'base64');
    this.database
      .prepare('INSERT INTO fingerprints VALUES (@job, @node, @stream, @checksum, @data)')
      .run({ ...key, checksum: checksum(data), data });
  }

  /** Runs `work` in one durable transaction, which fails if the lock was taken over. */
  private write<Result>(work: () => Result): Promise<Result> {
    const guarded = (): Result => {
      this.lock.assertHeld();
      return work();
    };
    return attempt(this.database.name, () => this.database.transaction(guarded).immediate());
  }
}
