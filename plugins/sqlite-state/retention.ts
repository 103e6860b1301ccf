// How long the state file keeps old revisions, runs and dismissed rejects.
import type { Database } from 'better-sqlite3';
import { MILLISECONDS_PER_DAY, type StreamKey } from '../../src/plugin/index.js';
import { OF_STREAM } from './database.js';

const RETENTION = {
  /** Revisions of any kind. If the newest is damaged, the run falls back to an earlier one. */
  newestRevisions: 3,
  runRevisions: 100,
  commandRevisions: 100,
  /** For this many days, the revision of each day's first finished run is kept. */
  days: 90,
  runs: 1000,
  failedRuns: 200,
  dismissedDays: 30,
};

/** Deletes a stream's old revisions. The one before each command stays, because undoing the command restores it. */
export function pruneRevisions(database: Database, key: StreamKey, dropsCheckpoints = false): void {
  const newest = dropsCheckpoints ? 1 : RETENTION.newestRevisions;
  database
    .prepare(
      `WITH own AS (
         SELECT number, reason, time, lag(number) OVER (ORDER BY number) AS previous
         FROM revisions WHERE ${OF_STREAM}
       ), commands AS (
         SELECT number, previous FROM own WHERE reason NOT IN ('progress', 'run')
         ORDER BY number DESC LIMIT ${RETENTION.commandRevisions}
       )
       DELETE FROM revisions WHERE job = @job AND number IN (
         SELECT number FROM own
         EXCEPT SELECT * FROM (SELECT number FROM own ORDER BY number DESC LIMIT ${newest})
         EXCEPT SELECT * FROM (
           SELECT number FROM own WHERE reason = 'run' ORDER BY number DESC LIMIT ${RETENTION.runRevisions})
         EXCEPT SELECT min(number) FROM own WHERE reason = 'run' AND time > @since GROUP BY time / ${MILLISECONDS_PER_DAY}
         EXCEPT SELECT number FROM commands
         EXCEPT SELECT previous FROM commands
       )`,
    )
    .run({ ...key, since: Date.now() - RETENTION.days * MILLISECONDS_PER_DAY });
}

/** Deletes a job's old runs and old dismissed rejects. Other rejects are never pruned. */
export function pruneJob(database: Database, job: string): void {
  database
    .prepare(
      `DELETE FROM runs WHERE id IN (
         SELECT id FROM (SELECT id FROM runs WHERE job = @job ORDER BY id DESC LIMIT -1 OFFSET ${RETENTION.runs})
         EXCEPT SELECT id FROM (
           SELECT id FROM runs WHERE job = @job AND (summary ->> 'status') IS NOT 'succeeded'
           ORDER BY id DESC LIMIT ${RETENTION.failedRuns})
       )`,
    )
    .run({ job });
  database
    .prepare(`DELETE FROM rejects WHERE job = ? AND status = 'dismissed' AND time < ?`)
    .run(job, Date.now() - RETENTION.dismissedDays * MILLISECONDS_PER_DAY);
}
