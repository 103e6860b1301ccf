import { setTimeout as sleep } from 'node:timers/promises';
import type { AnyBulkWriteOperation, Collection } from 'mongodb';
import { DEFAULT_LOOKBACK } from '../../src/state/rules/window.js';
import type { Random } from '../sample/random.js';
import type { Mode } from './modes.js';
import type { Item } from './rig.js';

/** Well inside the lookback, so that the window rules cover every write. */
const MOST_LATE = 1000;
const PAUSE = 100;
const BUSY_DOCUMENTS = 30;
/** The default lookback, and more for the time in which a killed server holds the watermark back. */
const MOST_OVERLAP = DEFAULT_LOOKBACK + 30_000;
const DAY = 86_400_000;

/** What a write does. A cursor cannot see the last four. */
type Fate = 'kept' | 'flagged' | 'removed' | 'silent' | 'backdated' | 'undated';

const FATES: Fate[] = ['kept', 'kept', 'kept', 'kept', 'flagged', 'removed'];
const FATES_WITH_AUDIT: Fate[] = [
  'kept',
  'kept',
  'silent',
  'silent',
  'backdated',
  'undated',
  'removed',
  'removed',
];
/** With the audit, keys stay below this multiple of the first documents, so that every run compares them all. */
export const MOST_GROWTH = 1.25;

export interface Since {
  isWritten(id: number): boolean;
  isRemoved(id: number): boolean;
  /** Whether it was written with a cursor that the next load will read. The audit leaves such a document to that load. */
  isDue(id: number): boolean;
  /** Whether the document is known to have existed all the time. */
  hasStayed(id: number): boolean;
}

export const NOTHING_SINCE: Since = {
  isWritten: () => false,
  isRemoved: () => false,
  isDue: () => false,
  hasStayed: () => true,
};

/** Old documents, ten to each cursor value. */
export async function fill(collection: Collection<Item>, documents: number) {
  await collection.createIndex({ updateDate: 1, _id: 1 });
  const start = Date.now() - DAY;
  const item = (_id: number) => ({ _id, revision: 1, updateDate: new Date(start + Math.floor(_id / 10)) });
  if (documents > 0) await collection.insertMany(Array.from({ length: documents }, (_, id) => item(id)));
}

/** Writes until it is stopped, with ties and late stamps. Most documents are written only once. */
export function startTraffic(
  collection: Collection<Item>,
  documents: number,
  random: Random,
  { deletes, isAudited }: Mode,
) {
  let stopped = false;
  let writes = 0;
  let revision = 1;
  let acknowledged = revision;
  const lastTried = new Map<number, number>();
  const lastRemoved = new Map<number, number>();
  const lastStampedAt = new Map<number, number>();
  const presentSince = new Map(Array.from({ length: documents }, (_, id) => [id, revision]));

  function pickFate(id: number): Fate {
    if (!isAudited) return deletes ? random.pick(FATES) : 'kept';
    const fate = random.pick(FATES_WITH_AUDIT);
    // Half of the documents are never removed, so that the deletes stay within `deletes.maxShare`.
    return fate === 'removed' && id % 2 === 0 ? 'silent' : fate;
  }

  function pickId() {
    if (isAudited) return random.below(Math.ceil(documents * MOST_GROWTH));
    return random.below(3) === 0 ? random.below(documents) : documents++;
  }

  function stamp(fate: Fate) {
    if (fate === 'silent') return '$updateDate';
    if (fate === 'undated') return '$$REMOVE';
    // Stamped by the server, since a stamp made here could wait out a restart and fall behind the lookback.
    const delay = fate === 'backdated' ? DAY : random.below(2) * random.below(MOST_LATE);
    return { $dateTrunc: { date: { $subtract: ['$$NOW', delay] }, unit: 'millisecond', binSize: 100 } };
  }

  function change(_id: number): AnyBulkWriteOperation<Item> {
    lastTried.set(_id, revision);
    const fate = pickFate(_id);
    if (fate === 'removed') {
      presentSince.delete(_id);
      lastRemoved.set(_id, revision);
      return { deleteOne: { filter: { _id } } };
    }
    if (fate === 'kept') lastStampedAt.set(_id, Date.now());
    const flag = !isAudited && { isDeleted: fate === 'flagged' };
    const update = [{ $set: { revision, updateDate: stamp(fate), ...flag } }];
    return { updateOne: { filter: { _id }, update, upsert: true } };
  }

  async function write() {
    revision++;
    const ids = Array.from({ length: 1 + random.below(12) }, pickId);
    // A few documents are deleted and made again, over and over.
    if (deletes) ids.push(random.below(BUSY_DOCUMENTS));
    await collection.bulkWrite(ids.map(change));
    acknowledged = revision;
    for (const id of ids)
      if (lastRemoved.get(id) !== revision && !presentSince.has(id)) presentSince.set(id, revision);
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
      const overlap = Date.now() - MOST_OVERLAP;
      const isWritten = (id: number) => (lastTried.get(id) ?? 0) > since;
      return {
        isWritten,
        isDue: (id) => isAudited === true && isWritten(id) && (lastStampedAt.get(id) ?? 0) > overlap,
        isRemoved: (id) => (lastRemoved.get(id) ?? 0) > since,
        hasStayed: (id) => (presentSince.get(id) ?? Infinity) <= since,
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
