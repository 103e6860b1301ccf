// Reads through `db.command` and keeps the server's bytes: the driver's own cursors cost over ten times the CPU.
import { type ClusterTime, type Document, Long, type Timestamp } from 'mongodb';
import { Batch } from '../../src/plugin/index.js';
import { Source, Type, Walker } from '../common/bson.js';
import type { Connection } from './connection.js';

export interface BatchSizing {
  first: number;
  next(last: Batch): number;
}

export interface CursorOptions {
  sizing?: BatchSizing;
  /** Read from the primary, whatever the URL prefers. */
  primary?: boolean;
}

/** As many as fit in one reply. */
const UNLIMITED: BatchSizing = { first: 1_000_000, next: () => 1_000_000 };

function parseReply(bytes: Buffer): { id: Long; batch: Batch } {
  const source = new Source(bytes);
  const offsets: number[] = [];
  let id = Long.ZERO;
  for (const field = new Walker(source, 0); field.next();) {
    if (field.name === 'id') id = Long.fromBigInt(source.view.getBigInt64(field.at, true));
    if (field.type !== Type.Array) continue;
    for (const item = new Walker(source, field.at); item.next();) offsets.push(item.at);
  }
  return { id, batch: new Batch(bytes, Uint32Array.from(offsets)) };
}

/**
 * Runs a `find` or `aggregate`, asking for each next batch before it yields the last. On a replica set it reads
 * at majority, after the primary's present time: neither a lagging secondary nor a write that is later rolled
 * back can then show less, or more, than a bound that was read before.
 */
export async function* rawCursor(
  connection: Connection,
  command: Document,
  { sizing = UNLIMITED, primary = false }: CursorOptions = {},
): AsyncGenerator<Batch> {
  const present = (await connection.client.db('admin').command({ ping: 1 })) as {
    operationTime?: Timestamp;
    $clusterTime?: ClusterTime;
  };
  const { client, readPreference } =
    primary && !connection.isSharded
      ? { client: connection.client, readPreference: undefined }
      : await connection.route();
  const db = client.db(connection.db.databaseName);
  const session = client.startSession({ causalConsistency: false });
  if (present.$clusterTime?.signature) session.advanceClusterTime(present.$clusterTime);
  const options = { session, readPreference: primary ? undefined : readPreference };
  const send = async (body: Document): Promise<{ id: Long; batch: Batch }> =>
    parseReply((await db.command(body, { ...options, raw: true })).cursor as Buffer);

  const level = client.readConcern?.level ?? 'majority';
  const afterClusterTime = /^(local|majority|snapshot)$/.test(level) ? present.operationTime : undefined;
  const collection = (command.find ?? command.aggregate) as string;
  let pending: ReturnType<typeof send> | undefined = send({
    ...command,
    ...('find' in command ? { batchSize: sizing.first } : { cursor: { batchSize: sizing.first } }),
    ...(present.operationTime && { readConcern: { level, ...(afterClusterTime && { afterClusterTime }) } }),
  });
  try {
    while (pending) {
      const { id, batch }: { id: Long; batch: Batch } = await pending;
      pending = id.isZero() ? undefined : send({ getMore: id, collection, batchSize: sizing.next(batch) });
      // It is awaited on the next turn, which may be long after it has failed.
      pending?.catch(() => undefined);
      yield batch;
    }
  } finally {
    // The server would time an abandoned cursor out, so nothing waits for this or minds if it fails.
    void Promise.resolve(pending)
      .then(
        async (last) =>
          last?.id.isZero() === false && db.command({ killCursors: collection, cursors: [last.id] }, options),
      )
      .finally(() => session.endSession())
      .catch(() => undefined);
  }
}

/** The first reply alone, which holds at most 16 MB. */
export async function firstBatch(connection: Connection, command: Document): Promise<Batch> {
  for await (const batch of rawCursor(connection, command)) return batch;
  return Batch.from([]);
}
