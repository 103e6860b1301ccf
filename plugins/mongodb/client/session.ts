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
import type { Connection } from './connection.js';

/** A cluster time, which later reads can wait for. A standalone server has none. */
export interface ReadPoint {
  operationTime?: Timestamp;
  $clusterTime?: ClusterTime;
}

export interface Reply {
  /** Zero once the cursor is exhausted. */
  id: Long;
  /** Its bytes are the whole `cursor` document. */
  batch: Batch;
}

/** Returns the current cluster time of the primary. */
export function fetchReadPoint(connection: Connection): Promise<ReadPoint> {
  return connection.client.db('admin').command({ ping: 1 });
}

function parseReply(bytes: Buffer): Reply {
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

/** The commands of one cursor, which must all go to one server. */
export class Session {
  private constructor(
    private readonly db: Db,
    private readonly collection: string,
    private readonly options: { session: ClientSession; readPreference: ReadPreference | undefined },
  ) {}

  /** With `primary`, it reads from the primary whatever the URL prefers. */
  static async open(
    connection: Connection,
    collection: string,
    { $clusterTime }: ReadPoint,
    { primary = false },
  ): Promise<Session> {
    const { client, readPreference } =
      primary && !connection.isSharded
        ? { client: connection.client, readPreference: undefined }
        : await connection.route();
    const session = client.startSession({ causalConsistency: false });
    if ($clusterTime?.signature) session.advanceClusterTime($clusterTime);
    const options = { session, readPreference: primary ? undefined : readPreference };
    return new Session(client.db(connection.db.databaseName), collection, options);
  }

  /** A cluster time that is no earlier than anything in the replies so far. */
  get readPoint(): ReadPoint {
    const $clusterTime = this.options.session.clusterTime;
    return { operationTime: $clusterTime?.clusterTime, $clusterTime };
  }

  async send(command: Document): Promise<Reply> {
    return parseReply((await this.db.command(command, { ...this.options, raw: true })).cursor as Buffer);
  }

  /** Asks for the next batch. Only a change stream takes `wait`, in milliseconds. */
  more({ id }: Reply, batchSize: number, wait?: number): Promise<Reply> {
    const { collection } = this;
    const reply = this.send({ getMore: id, collection, batchSize, ...(wait && { maxTimeMS: wait }) });
    // The caller may await this long after it has failed, which must not be an unhandled rejection.
    reply.catch(() => undefined);
    return reply;
  }

  /** Closes the cursor in the background. A failure is ignored, because the server closes idle cursors itself. */
  end(last: Promise<Reply>): void {
    const { db, collection, options } = this;
    void last
      .then(async ({ id }) => id.isZero() || db.command({ killCursors: collection, cursors: [id] }, options))
      .finally(() => options.session.endSession())
      .catch(() => undefined);
  }
}
