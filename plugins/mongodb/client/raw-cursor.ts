// Reads through `db.command` and keeps the server's bytes: the driver's own cursors cost over ten times the CPU.
import {
  type ClientSession,
  type ClusterTime,
  type Db,
  type Document,
  Long,
  type ReadPreference,
  type Timestamp,
} from 'mongodb';
import { Batch } from '../../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../../common/bson/view.js';
import type { MongoConnection } from './connection.js';

/** A cluster time, which later reads can wait for. A standalone server has none. */
export interface ReadPoint {
  operationTime?: Timestamp;
  $clusterTime?: ClusterTime;
}

interface CursorReply {
  /** Zero once the cursor is exhausted. */
  id: Long;
  /** Its bytes are the whole `cursor` document. */
  batch: Batch;
}

/** Returns the current cluster time of the primary. */
export function fetchReadPoint(connection: MongoConnection): Promise<ReadPoint> {
  return connection.client.db('admin').command({ ping: 1 });
}

function parseReply(bytes: Buffer): CursorReply {
  const source = new BsonView(bytes);
  const offsets: number[] = [];
  let id = Long.ZERO;
  for (const field = new Walker(source, 0); field.next();) {
    if (field.name === 'id') id = Long.fromBigInt(source.view.getBigInt64(field.at, true));
    if (field.type !== Type.Array) continue;
    for (const item = new Walker(source, field.at); item.next();) offsets.push(item.at);
  }
  return { id, batch: new Batch(bytes, Uint32Array.from(offsets)) };
}

/** A cursor that is open on a server. All of its commands must go to that one. */
export class ServerCursor {
  /** The reply to the latest command. */
  reply: Promise<CursorReply>;
  private readonly collection: unknown;

  private constructor(
    private readonly db: Db,
    command: Document,
    private readonly options: { session: ClientSession; readPreference: ReadPreference | undefined },
  ) {
    this.collection = command.find ?? command.aggregate;
    this.reply = this.send(command);
  }

  /** Sends a `find` or an `aggregate`. With `primary`, it reads from the primary whatever the URL prefers. */
  static async open(
    connection: MongoConnection,
    command: Document,
    { $clusterTime }: ReadPoint,
    { primary = false },
  ): Promise<ServerCursor> {
    const client = primary && !connection.isSharded ? connection.client : await connection.route();
    const session = client.startSession({ causalConsistency: false });
    if ($clusterTime?.signature) session.advanceClusterTime($clusterTime);
    const readPreference = primary ? undefined : connection.client.readPreference;
    return new ServerCursor(client.db(connection.db.databaseName), command, { session, readPreference });
  }

  /** A cluster time that is no earlier than anything in the replies so far. */
  get readPoint(): ReadPoint {
    const $clusterTime = this.options.session.clusterTime;
    return { operationTime: $clusterTime?.clusterTime, $clusterTime };
  }

  /** Asks for the next batch. Only a change stream takes `wait`, in milliseconds. */
  requestMore(id: Long, batchSize: number, wait?: number): void {
    const { collection } = this;
    this.reply = this.send({ getMore: id, collection, batchSize, ...(wait && { maxTimeMS: wait }) });
    // The caller may await this long after it has failed, which must not be an unhandled rejection.
    this.reply.catch(() => undefined);
  }

  /** Closes the cursor in the background. A failure is ignored, because the server closes idle cursors itself. */
  close(): void {
    const { db, collection, options } = this;
    void this.reply
      .then(async ({ id }) => id.isZero() || db.command({ killCursors: collection, cursors: [id] }, options))
      .finally(() => options.session.endSession())
      .catch(() => undefined);
  }

  private async send(command: Document): Promise<CursorReply> {
    return parseReply((await this.db.command(command, { ...this.options, raw: true })).cursor as Buffer);
  }
}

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
  connection: MongoConnection,
  command: Document,
  { sizing = UNLIMITED, primary, after }: CursorOptions = {},
): AsyncGenerator<Batch> {
  const readPoint = after ?? (await fetchReadPoint(connection));

  const level = (after ? undefined : connection.client.readConcern?.level) ?? 'majority';
  const afterClusterTime = /^(local|majority|snapshot)$/.test(level) ? readPoint.operationTime : undefined;
  const opening = {
    ...command,
    ...('find' in command ? { batchSize: sizing.first } : { cursor: { batchSize: sizing.first } }),
    ...(readPoint.operationTime && { readConcern: { level, ...(afterClusterTime && { afterClusterTime }) } }),
  };
  const cursor = await ServerCursor.open(connection, opening, readPoint, { primary });
  try {
    for (let isLast = false; !isLast;) {
      const { id, batch } = await cursor.reply;
      isLast = id.isZero();
      if (!isLast) cursor.requestMore(id, sizing.next(batch));
      yield batch;
    }
  } finally {
    cursor.close();
  }
}

/** Returns only the first reply of a cursor, which holds at most 16 MB. */
export async function firstBatch(batches: AsyncIterable<Batch>): Promise<Batch> {
  for await (const batch of batches) return batch;
  return Batch.from([]);
}
