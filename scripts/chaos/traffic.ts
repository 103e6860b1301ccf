import { setTimeout as sleep } from 'node:timers/promises';
import type { Collection } from 'mongodb';
import type { Random } from '../sample/random.js';
import type { Item } from './rig.js';

/** Well inside the lookback, so that the window rules cover every write. */
const MOST_LATE = 1000;
const PAUSE = 100;

/** Old documents, ten to each cursor value. */
export async function fill(collection: Collection<Item>, documents: number) {
  await collection.createIndex({ updateDate: 1, _id: 1 });
  const start = Date.now() - 86_400_000;
  const item = (_id: number) => ({ _id, revision: 1, updateDate: new Date(start + Math.floor(_id / 10)) });
  if (documents > 0) await collection.insertMany(Array.from({ length: documents }, (_, id) => item(id)));
}

/** Inserts and updates until it is stopped, with ties and late stamps. Most documents are written only once. */
export function startTraffic(collection: Collection<Item>, documents: number, random: Random) {
  let stopped = false;
  let writes = 0;

  async function write() {
    const ids = Array.from({ length: 1 + random.below(12) }, () =>
      random.below(3) === 0 ? random.below(documents) : documents++,
    );
    // Stamped by the server, since a stamp made here could wait out a restart and fall behind the lookback.
    const late = { $subtract: ['$$NOW', random.below(2) * random.below(MOST_LATE)] };
    const update = [
      {
        $set: {
          revision: { $add: [{ $ifNull: ['$revision', 0] }, 1] },
          updateDate: { $dateTrunc: { date: late, unit: 'millisecond', binSize: 100 } },
        },
      },
    ];
    await collection.bulkWrite(ids.map((_id) => ({ updateOne: { filter: { _id }, update, upsert: true } })));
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
    /** Resolves with the number of acknowledged writes. */
    async stop() {
      stopped = true;
      await done;
      return writes;
    },
  };
}
