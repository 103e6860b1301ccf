// Erases the traces of rejects that were deleted or replaced.
//
// `secure_delete` overwrites a deleted row, but two kinds of copy survive it. SQLite leaves one in the unused part
// of a page when it moves a row to another page, and the write-ahead log keeps the earlier versions of each page.
// VACUUM removes the first kind, and a truncating checkpoint the second.
//
// Triggers count the removals in the table `erasure`, in the transaction that removes them. That table also records
// how far each of the two stages has come, so any later command finishes what a crash or a busy file left undone.
import type { Database } from 'better-sqlite3';

/** A checkpoint blocks all writers while it waits for a reader, so it must give up soon. */
const CHECKPOINT_TIMEOUT = 2000;

const SHORTEST_PAUSE = 2000;
/** VACUUM rewrites the whole file. With this ratio of pause to work, it takes at most 5% of a run's time. */
const PAUSE_RATIO = 20;

function truncateLog(database: Database): boolean {
  const timeout = database.pragma('busy_timeout', { simple: true }) as number;
  database.pragma(`busy_timeout = ${CHECKPOINT_TIMEOUT}`);
  try {
    return database.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0;
  } finally {
    database.pragma(`busy_timeout = ${timeout}`);
  }
}

/** Does the erasing that is due, and tells whether it is done. If no reject was removed, it only reads one row. It never throws. */
export function eraseTraces(database: Database): boolean {
  try {
    const { removed, vacuumed, truncated } = database
      .prepare<[], { removed: number; vacuumed: number; truncated: number }>('SELECT * FROM erasure')
      .get()!;
    if (vacuumed < removed) {
      database.exec('VACUUM');
      database.prepare('UPDATE erasure SET vacuumed = max(vacuumed, ?)').run(removed);
    }
    if (truncated >= removed) return true;
    if (!truncateLog(database)) return false;
    database.prepare('UPDATE erasure SET truncated = max(truncated, ?)').run(removed);
    return true;
  } catch {
    // The file is busy or its disk is full. The work is still recorded as due, so the next call tries again.
    return false;
  }
}

/** Erases at intervals, because a command such as `run --follow` may run for days. Returns the function that stops it. */
export function keepErasing(database: Database): () => void {
  let timer: NodeJS.Timeout;
  const eraseAfter = (pause: number): void => {
    timer = setTimeout(() => {
      const start = performance.now();
      eraseTraces(database);
      eraseAfter(Math.max(SHORTEST_PAUSE, PAUSE_RATIO * (performance.now() - start)));
    }, pause).unref();
  };
  eraseAfter(SHORTEST_PAUSE);
  return () => {
    clearTimeout(timer);
    eraseTraces(database);
  };
}
