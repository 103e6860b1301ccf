// A revision is one saved version of a stream's state. A commit adds a revision, and never changes an earlier one.
import type { Database } from 'better-sqlite3';
import {
  type Json,
  type Revision,
  type StreamCommit,
  type StreamKey,
  SyncError,
} from '../../src/plugin/index.js';
import { checksum, OF_STREAM } from './database.js';
import { pruneRevisions } from './retention.js';

type Row = Omit<Revision, 'state'> & { state: string; checksum: string };

/** The checksum includes the stream's key, so that a row under the wrong key counts as damaged. */
function revisionChecksum({ job, node, stream }: StreamKey, number: number, state: string): string {
  return checksum(JSON.stringify([job, node, stream, number, state]));
}

export function readRevisions(database: Database, key: StreamKey, limit: number): Revision[] {
  return database
    .prepare<[object], Row>(`SELECT * FROM revisions WHERE ${OF_STREAM} ORDER BY number DESC LIMIT @limit`)
    .all({ ...key, limit })
    .map(({ number, time, reason, state, checksum: saved }) => ({
      number,
      time,
      reason,
      state: saved === revisionChecksum(key, number, state) ? (JSON.parse(state) as Json) : undefined,
    }));
}

export function addRevision(
  database: Database,
  { key, replaces, reason, state, original, dropsCheckpoints, supersedes }: StreamCommit,
  now: number,
): number {
  const newest = (condition: string): number | null =>
    database.prepare(`SELECT max(number) FROM revisions WHERE ${condition}`).pluck().get(key) as
      number | null;
  if (newest(OF_STREAM) !== replaces) {
    throw new SyncError('permanent', `The state of stream ${key.stream} was changed by another process.`, {
      fix: 'Run the command again.',
    });
  }
  const { number, time } = original ?? { number: (newest('job = @job') ?? 0) + 1, time: now };
  const text = JSON.stringify(state);
  database
    .prepare('INSERT INTO revisions VALUES (@job, @node, @stream, @number, @time, @reason, @text, @checksum)')
    .run({ ...key, number, time, reason, text, checksum: revisionChecksum(key, number, text) });
  if (supersedes !== undefined)
    database
      .prepare(`DELETE FROM revisions WHERE ${OF_STREAM} AND number = @supersedes`)
      .run({ ...key, supersedes });
  pruneRevisions(database, key, dropsCheckpoints);
  return number;
}
