import { setTimeout as sleep } from 'node:timers/promises';
import type { AnyBulkWriteOperation, Collection } from 'mongodb';
import type { Random } from '../sample/random.js';
import type { Item } from './rig.js';

/** Well inside the lookback, so that the window rules cover every write. */
const MOST_LATE = 1000;
const PAUSE = 100;
const BUSY_DOCUMENTS = 30;
const FATES = ['kept', 'kept', 'kept', 'kept', 'flagged', 'removed'] as const;

export interface Since {
  isWritten(id: number): boolean;
  isRemoved(id: number): boolean;
}

export const NOTHING_SINCE: Since = { isWritten: () => false, isRemoved: () => false };

/** Old documents, ten to each cursor value. */
export async function fill(collection: Collection<Item>, documents: number) {
  await collection.createIndex({ updateDate: 1, _id: 1 });
  const start = Date.now() - 86_400_000;
  const item = (_id: number) => ({ _id, revision: 1, updateDate: new Date(start + Math.floor(_id / 10)) });
  if (documents > 0) await collection.insertMany(Array.from({ length: documents }, (_, id) => item(id)));
}

/** Writes until it is stopped, with ties and late stamps. Most documents are written only once. */
export function startTraffic(
  collection: Collection<Item>,
  documents: number,
  random: Random,
  deletes: boolean,
) {
  let stopped = false;
  let writes = 0;
  let revision = 1;
  let acknowledged = revision;
  const lastTried = new Map<number, number>();
  const lastRemoved = new Map<number, number>();

  function change(_id: number): AnyBulkWriteOperation<Item> {
    lastTried.set(_id, revision);
    const fate = deletes ? random.pick(FATES) : 'kept';
    if (fate === 'removed') {
      lastRemoved.set(_id, revision);
      return { deleteOne: { filter: { _id } } };
    }
    // Stamped by the server, since a stamp made here could wait out a restart and fall behind the lookback.
    const late = { $subtract: ['$$NOW', random.below(2) * random.below(MOST_LATE)] };
    const updateDate = { $dateTrunc: { date: late, unit: 'millisecond', binSize: 100 } };
    const update = [{ $set: { revision, updateDate, isDeleted: fate === 'flagged' } }];
    return { updateOne: { filter: { _id }, update, upsert: true } };
  }

  async function write() {
    revision++;
    const ids = Array.from({ length: 1 + random.below(12) }, () =>
      random.below(3) === 0 ? random.below(documents) : documents++,
    );
    // A few documents are deleted and made again, over and over.
    if (deletes) ids.push(random.below(BUSY_DOCUMENTS));
    await collection.bulkWrite(ids.map(change));
    acknowledged = revision;
    writes += ids.length;
  }

  const done = (async () => {
    while (!stopped) {
      // A write that meets a killed server may or may not have happened. The source is the judge of that.
      await write().catch(() => {});
      await sleep(PAUSE);
    }
  })();

  return {
    /** Returns tests of what may have happened to a document since this call. */
    mark(): Since {
      const since = acknowledged;
      return {
        isWritten: (id) => (lastTried.get(id) ?? 0) > since,
        isRemoved: (id) => (lastRemoved.get(id) ?? 0) > since,
      };
    },
    /** Resolves with the number of acknowledged writes. */
    async stop() {
      stopped = true;
      await done;
      return writes;
    },
  };
}
