import type { Document } from 'mongodb';
import { Batch } from '../../../src/plugin/index.js';
import type { Connection } from './connection.js';
import { fetchReadPoint, type ReadPoint, Session } from './session.js';

/** How many documents to ask for in the first reply, and in the one after `last`. */
export interface BatchSizing {
  first: number;
  next(last: Batch): number;
}

export interface CursorOptions {
  sizing?: BatchSizing;
  /** Read from the primary, whatever the URL prefers. */
  primary?: boolean;
  /** Read after this cluster time instead of the current one, and at majority whatever the URL says. */
  after?: ReadPoint;
}

export const fixedSizing = (size: number): BatchSizing => ({ first: size, next: () => size });

/** As many documents as fit in one reply. */
const UNLIMITED = fixedSizing(1_000_000);

/**
 * Runs a `find` or an `aggregate`. It asks for the next batch before it yields the current one. On a replica set it
 * reads at majority, after the primary's current time. A lagging secondary then cannot miss what an earlier survey
 * saw, and no write is seen that may be rolled back.
 */
export async function* rawCursor(
  connection: Connection,
  command: Document,
  { sizing = UNLIMITED, primary, after }: CursorOptions = {},
): AsyncGenerator<Batch> {
  const readPoint = after ?? (await fetchReadPoint(connection));
  const collection = (command.find ?? command.aggregate) as string;
  const session = await Session.open(connection, collection, readPoint, { primary });

  const level = (after ? undefined : connection.client.readConcern?.level) ?? 'majority';
  const afterClusterTime = /^(local|majority|snapshot)$/.test(level) ? readPoint.operationTime : undefined;
  let pending = session.send({
    ...command,
    ...('find' in command ? { batchSize: sizing.first } : { cursor: { batchSize: sizing.first } }),
    ...(readPoint.operationTime && { readConcern: { level, ...(afterClusterTime && { afterClusterTime }) } }),
  });
  try {
    for (let isLast = false; !isLast;) {
      const reply = await pending;
      isLast = reply.id.isZero();
      if (!isLast) pending = session.more(reply, sizing.next(reply.batch));
      yield reply.batch;
    }
  } finally {
    session.end(pending);
  }
}

/** Returns only the first reply, which holds at most 16 MB. */
export async function firstBatch(
  connection: Connection,
  command: Document,
  options?: CursorOptions,
): Promise<Batch> {
  for await (const batch of rawCursor(connection, command, options)) return batch;
  return Batch.from([]);
}
