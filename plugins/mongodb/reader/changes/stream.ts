// The events of a collection, as keys. The driver's own change stream hides where a reply ends.
import { BSON, type Document, Timestamp } from 'mongodb';
import { historyLost, type Span, SyncError, type Token } from '../../../../src/plugin/index.js';
import { BsonView, encodePath, Walker } from '../../../common/bson/view.js';
import { buildDocument } from '../../../common/bson/elements.js';
import type { Collection } from '../collection.js';
import { CODE, hasCode } from '../../client/errors.js';
import { type ReadPoint, momentOf, type Reply, Session } from '../../client/session.js';
import { type OplogPosition, placeAfter, placeOf, tokenOf } from './token.js';

export interface Event {
  operation: 'insert' | 'update' | 'replace' | 'delete';
  /** A document of the `_id` alone. */
  key: Buffer;
}

/** The events of one reply. */
export interface Page {
  events: Event[];
  token: Token;
  /** A read that comes after this sees them all. */
  seen: ReadPoint;
}

const OPERATIONS = new Set(['insert', 'update', 'replace', 'delete']);
const ENDINGS: Partial<Record<string, string>> = {
  drop: 'was dropped',
  dropDatabase: 'was dropped with its database',
  rename: 'was renamed, or another collection took its name',
  invalidate: 'was dropped or renamed',
};

const OPERATION = encodePath('operationType');
/** On a sharded collection the shard key stands beside it. */
const KEY = encodePath('documentKey', '_id');

/** How long the server may wait for more, in milliseconds: hardly at all, unless the last reply was empty too. */
const WAIT = { brief: 1, long: 250 };

function opening(
  { name }: Collection,
  { at, resume }: OplogPosition,
  batchSize: number,
  now: ReadPoint,
): Document {
  const start = resume
    ? { resumeAfter: { _data: resume } }
    : { startAtOperationTime: new Timestamp({ t: at.t, i: at.i + 1 }) };
  return {
    aggregate: name,
    // Without its document, no event can outgrow a reply.
    pipeline: [{ $changeStream: start }, { $project: { operationType: 1, documentKey: 1 } }],
    cursor: { batchSize },
    // Waits until the present is safe from a rollback, and has idle shards catch up with it.
    readConcern: { level: 'majority', afterClusterTime: now.operationTime },
  };
}

/** Also proves that the server, the collection and the user's rights allow a change stream. */
export async function present(collection: Collection): Promise<Token> {
  const { connection, name } = collection;
  const refuse = (why: string, fix: string): never => {
    throw SyncError.refused(`${name} has no change stream: ${why}.`, fix);
  };
  const instead = 'use `incremental.cursor` in place of `changeStream`.';
  if (!collection.isKeyedById)
    refuse('its events name documents by _id alone', `Remove \`key\`, or ${instead}`);
  if (!collection.hasIdIndex)
    refuse('it is a view or a time series', `Leave it out of \`collections\` with '!name', or ${instead}`);
  // A router learns of writes that went through another only when it hears from their shards.
  if (connection.isSharded) await collection.estimatedCount();
  const now = await momentOf(connection);
  if (!now.operationTime) {
    return refuse(
      `MongoDB at ${connection.address} is a standalone server`,
      `Make it a replica set, for which one member is enough, or ${instead}`,
    );
  }

  const place = { at: now.operationTime };
  const session = await Session.open(connection, name, now, { primary: true });
  const reply = session.send(opening(collection, place, 0, now));
  session.end(reply);
  await reply.catch((error: unknown) => {
    if (!hasCode(error, CODE.unauthorized)) throw error;
    refuse('this user may not open one', 'Grant it `changeStream` and `find`, as the `read` role does.');
  });
  return tokenOf(collection, place);
}

function eventsOf({ name }: Collection, { batch }: Reply): Event[] {
  const walker = new Walker(new BsonView(batch.bytes));
  return Array.from(batch.offsets, (start) => {
    walker.find(start, OPERATION);
    const operation = walker.source.string(walker.at);
    if (!OPERATIONS.has(operation) || !walker.find(start, KEY))
      throw historyLost(`${name} ${ENDINGS[operation] ?? `had a \`${operation}\` event`}.`);
    return { operation: operation as Event['operation'], key: buildDocument([walker.element]) };
  });
}

function placeIn({ batch: { bytes } }: Reply): OplogPosition {
  const cursor = BSON.deserialize(bytes, { fieldsAsRaw: { firstBatch: true, nextBatch: true } });
  return placeAfter((cursor.postBatchResumeToken as { _data: string })._data);
}

/** At least one page, each of at most `size` events. */
export async function* pages(collection: Collection, span: Span, size: number): AsyncGenerator<Page> {
  const { connection, name } = collection;
  const [from, until] = [placeOf(collection, span.from), placeOf(collection, span.until).at];
  const now = await momentOf(connection);
  const session = await Session.open(connection, name, now, { primary: true });
  let pending = session.send(opening(collection, from, size, now));
  try {
    for (;;) {
      const reply = await pending;
      const events = eventsOf(collection, reply);
      const place = placeIn(reply);
      const isEmpty = events.length === 0;
      // More events may share the time `until`. Through a router not even an empty reply rules that out,
      // since it holds an event back until every shard has passed it.
      const isLast =
        place.at.greaterThan(until) || (place.at.equals(until) && isEmpty && !connection.isSharded);
      if (!isLast) pending = session.more(reply, size, isEmpty ? WAIT.long : WAIT.brief);
      yield { events, token: tokenOf(collection, place), seen: session.moment };
      if (isLast) return;
    }
  } catch (error) {
    const since = new Date(span.from.$token.time).toISOString();
    if (hasCode(error, CODE.historyLost))
      throw historyLost(`The oplog no longer reaches back to ${since}, where ${name} was left.`, error);
    if (hasCode(error, CODE.tokenNotFound))
      throw historyLost(`The oplog lacks the change of ${since} at which ${name} was left.`, error);
    throw error;
  } finally {
    session.end(pending);
  }
}
