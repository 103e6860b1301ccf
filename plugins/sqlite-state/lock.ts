// A job's lock is a row that names a token, and a file of that name which the holder keeps locked.
// The kernel frees the file when the holder dies, in any container, with no process id to be mistaken.
// The token is checked inside every write, so a holder that was replaced can change nothing.
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import Sqlite, { type Database } from 'better-sqlite3';
import { type LockHolder, SyncError } from '../../src/plugin/index.js';
import { errorCode } from './database.js';
import { createLockFile, lockFolderOf } from './private-files.js';

interface LockRow extends LockHolder {
  token: string;
  expires: number;
}

function lockRow(database: Database, job: string): LockRow | undefined {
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

export function liveHolder(database: Database, job: string): LockHolder | undefined {
  const row = lockRow(database, job);
  if (!row || row.expires < Date.now() || !isLocked(join(lockFolderOf(database.name), row.token)))
    return undefined;
  return { pid: row.pid, host: row.host, since: row.since };
}

function assertFree(database: Database, job: string): void {
  const holder = liveHolder(database, job);
  if (!holder) return;
  const since = new Date(holder.since).toISOString();
  throw new SyncError(
    'busy',
    `Job ${job} is already running: process ${holder.pid} on ${holder.host}, since ${since}.`,
    {
      fix: 'Wait for it to end. `sync run --wait` queues behind it.',
    },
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
    // Asked first without the write lock, which a frozen holder may have.
    assertFree(database, job);
    this.file = new Sqlite(createLockFile(database.name, this.token));
    try {
      this.file.pragma('journal_mode = MEMORY');
      this.file.exec('BEGIN EXCLUSIVE');
      database
        .transaction(() => {
          this.claim();
        })
        .immediate();
    } catch (error) {
      this.closeFile();
      throw error;
    }
    this.heartbeat = setInterval(
      () => {
        this.renew();
      },
      Math.min(timeout / 4, 60_000),
    ).unref();
  }

  /** Call inside the transaction that it guards. */
  assertHeld(): void {
    if (lockRow(this.database, this.job)?.token === this.token) return;
    throw new SyncError(
      'permanent',
      `Another process took job ${this.job} over while this one was not responding.`,
      {
        fix: 'Nothing is lost: the other process carries on from the last checkpoint.',
      },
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
    const previous = lockRow(database, job);
    if (previous) rmSync(join(lockFolderOf(database.name), previous.token), { force: true });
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
      // The next commit meets the same fault, and reports it.
    }
  }

  private closeFile(): void {
    this.file.close();
    rmSync(this.file.name, { force: true });
  }
}
