// A job's lock has two parts: a row that holds a token, and a file of that name which the holder keeps locked.
// The kernel unlocks the file when the holder dies. Unlike a process id, this also works across containers.
// Every write checks the token, so a holder that was replaced can change nothing.
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import Sqlite, { type Database } from 'better-sqlite3';
import { type LockHolder, SyncError } from '../../src/plugin/index.js';
import { errorCode } from './database.js';
import { createLockFile, findLockFolder } from './private-files.js';

interface LockRow extends LockHolder {
  token: string;
  expires: number;
}

function readLockRow(database: Database, job: string): LockRow | undefined {
  return database.prepare<[string], LockRow>('SELECT * FROM locks WHERE job = ?').get(job);
}

function isLocked(file: string): boolean {
  let probe: Database | undefined;
  try {
    probe = new Sqlite(file, { readonly: true, timeout: 0 });
    probe.pragma('user_version');
    return false;
  } catch (error) {
    if (errorCode(error) === 'SQLITE_BUSY') return true;
    if (existsSync(file)) throw error;
    return false;
  } finally {
    probe?.close();
  }
}

export function findLiveHolder(database: Database, job: string): LockHolder | undefined {
  const row = readLockRow(database, job);
  if (!row || row.expires < Date.now() || !isLocked(join(findLockFolder(database.name), row.token)))
    return undefined;
  return { pid: row.pid, host: row.host, since: row.since };
}

function assertFree(database: Database, job: string): void {
  const holder = findLiveHolder(database, job);
  if (!holder) return;
  const since = new Date(holder.since).toISOString();
  throw new SyncError(
    'busy',
    `Job ${job} is already running: process ${holder.pid} on ${holder.host}, since ${since}.`,
    { fix: 'Wait for it to end. `sync run --wait` queues behind it.' },
  );
}

export class Lock {
  readonly holder: LockHolder = { pid: process.pid, host: hostname(), since: Date.now() };
  private readonly token = randomUUID();
  private readonly file: Database;
  private readonly heartbeat: NodeJS.Timeout;

  constructor(
    private readonly database: Database,
    private readonly job: string,
    private readonly timeout: number,
  ) {
    // Check before taking SQLite's write lock, because a frozen holder may still have that.
    assertFree(database, job);
    this.file = new Sqlite(createLockFile(database.name, this.token));
    try {
      this.file.pragma('journal_mode = MEMORY');
      this.file.exec('BEGIN EXCLUSIVE');
      database.transaction(this.claim.bind(this)).immediate();
    } catch (error) {
      this.closeFile();
      throw error;
    }
    this.heartbeat = setInterval(this.renew.bind(this), Math.min(timeout / 4, 60_000)).unref();
  }

  /** Throws if another process has taken the lock over. Call it inside the transaction that it guards. */
  assertHeld(): void {
    if (readLockRow(this.database, this.job)?.token === this.token) return;
    throw new SyncError(
      'permanent',
      `Another process took job ${this.job} over while this one was not responding.`,
      { fix: 'Nothing is lost: the other process carries on from the last checkpoint.' },
    );
  }

  /** Closing the file is what frees the lock. The row is left for the next holder to replace. */
  release(): void {
    clearInterval(this.heartbeat);
    this.closeFile();
  }

  private claim(): void {
    const { database, job } = this;
    assertFree(database, job);
    const previous = readLockRow(database, job);
    if (previous) rmSync(join(findLockFolder(database.name), previous.token), { force: true });
    const { pid, host, since } = this.holder;
    database
      .prepare('REPLACE INTO locks VALUES (?, ?, ?, ?, ?, ?)')
      .run(job, this.token, pid, host, since, Date.now() + this.timeout);
  }

  private renew(): void {
    try {
      this.database
        .prepare('UPDATE locks SET expires = ? WHERE job = ? AND token = ?')
        .run(Date.now() + this.timeout, this.job, this.token);
    } catch {
      // The next commit gets the same error, and reports it.
    }
  }

  private closeFile(): void {
    this.file.close();
    rmSync(this.file.name, { force: true });
  }
}
