import { ObjectId, type Collection, type Document } from 'mongodb';
import type { Random } from './random.js';

/** Makes the document with this index. The same index always gives the same document. */
export type Generator = (index: number) => Document;

const CURSOR_INDEX = { updateDate: 1, _id: 1 } as const;

const SAMPLE_START = Date.UTC(2025, 0, 1);

/** Every generated `updateDate` is before this. */
export const SAMPLE_END = new Date(Date.UTC(2025, 6, 1));

const INSERT_SIZE = 5000;

/** Ids rise with the index, as those of a live collection do. */
export function idAt(index: number) {
  const seconds = Date.UTC(2024, 0, 1) / 1000 + index;
  return new ObjectId(seconds.toString(16) + index.toString(16).padStart(16, '0'));
}

export function indexOf(id: ObjectId) {
  return parseInt(id.toHexString().slice(8), 16);
}

/** Anywhere in half a year, so the order of updates has nothing to do with the order of ids. */
export function randomUpdateDate(random: Random) {
  return new Date(SAMPLE_START + random.below(SAMPLE_END.getTime() - SAMPLE_START));
}

/** Fills an empty collection, and gives it the recommended index. */
export async function fill(collection: Collection, generate: Generator, size: number) {
  for (let start = 0; start < size; start += INSERT_SIZE) {
    const length = Math.min(INSERT_SIZE, size - start);
    await collection.insertMany(Array.from({ length }, (_, offset) => generate(start + offset)));
  }
  await collection.createIndex(CURSOR_INDEX);
}

/** The greatest `updateDate`, in epoch milliseconds. */
export async function newestUpdate(collection: Collection): Promise<number> {
  const newest = await collection.findOne({}, { sort: { updateDate: -1 } });
  return newest!.updateDate.getTime();
}
