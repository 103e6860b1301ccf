import type { Document } from 'mongodb';
import { Batch } from '../../../src/plugin/index.js';
import type { Connection } from './connection.js';
import { type ReadPoint, momentOf, Session } from './session.js';

export interface BatchSizing {
  first: number;
  next(last: Batch): number;
}

export interface CursorOptions {
  sizing?: BatchSizing;
  /** Read from the primary, whatever the URL prefers. */
  primary?: boolean;
  /** Read after this instead of the present, and at majority whatever the URL says. */
  after?: ReadPoint;
}

/** As many as fit in one reply. */
const UNLIMITED: BatchSizing = { first: 1_000_000, next: () => 1_000_000 };

/**
 * Runs a `find` or `aggregate`, asking for each next batch before it yields the last. On a replica set it reads
 * at majority, after the primary's present time: neither a lagging secondary nor a write that is later rolled
 * back can then show less, or more, than a bound that was read before.
 */
export async function* rawCursor(
  connection: Connection,
  command: Document,
  { sizing = UNLIMITED, primary, after }: CursorOptions = {},
): AsyncGenerator<Batch> {
  const moment = after ?? (await momentOf(connection));
  const collection = (command.find ?? command.aggregate) as string;
  const session = await Session.open(connection, collection, moment, { primary });

  const level = (after ? undefined : connection.client.readConcern?.level) ?? 'majority';
  const afterClusterTime = /^(local|majority|snapshot)$/.test(level) ? moment.operationTime : undefined;
  let pending = session.send({
    ...command,
    ...('find' in command ? { batchSize: sizing.first } : { cursor: { batchSize: sizing.first } }),
    ...(moment.operationTime && { readConcern: { level, ...(afterClusterTime && { afterClusterTime }) } }),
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

/** The first reply alone, which holds at most 16 MB. */
export async function firstBatch(
  connection: Connection,
  command: Document,
  options?: CursorOptions,
): Promise<Batch> {
  for await (const batch of rawCursor(connection, command, options)) return batch;
  return Batch.from([]);
}
