// The values that all of a job's nodes see. They are one note, outside its revisions.
import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import type { StateStore } from '../../plugin/state/store.js';

const MAX_BYTES = 1024 * 1024;

type Notes = Pick<StateStore, 'jobValue' | 'updateJobValue'>;

/** A value as JSON carries it: a list of one, or of none. */
export type Maybe = Json[];

const valuesIn = (note: Json): Map<string, Json | undefined> =>
  new Map(isObject(note) ? Object.entries(note) : []);

export async function sharedValues(store: Notes, job: string): Promise<JsonObject> {
  return Object.fromEntries(valuesIn(await store.jobValue(job, 'shared')));
}

export function replaceSharedValues(store: Notes, job: string, values: JsonObject): Promise<void> {
  return store.updateJobValue(job, 'shared', () => values);
}

/** Sets the key to `swap.to` if it is still `swap.from`. Returns what it was. */
export async function exchangeShared(
  store: Notes,
  job: string,
  key: string,
  swap?: { from: Maybe; to: Maybe },
): Promise<Maybe> {
  const lookUp = (values: ReturnType<typeof valuesIn>): Maybe => (values.has(key) ? [values.get(key)!] : []);
  if (!swap) return lookUp(valuesIn(await store.jobValue(job, 'shared')));
  let was: Maybe = [];
  await store.updateJobValue(job, 'shared', (note) => {
    const values = valuesIn(note);
    was = lookUp(values);
    if (!isDeepStrictEqual(was, swap.from)) return note;
    if (swap.to.length > 0) values.set(key, swap.to[0]);
    else values.delete(key);
    const changed = Object.fromEntries(values);
    if (Buffer.byteLength(JSON.stringify(changed)) <= MAX_BYTES) return changed;
    throw new SyncError('permanent', `With the key ${key}, the job's shared area would hold over 1 MiB.`, {
      fix: "Keep larger values in a node's private area.",
    });
  });
  return was;
}

/** Starts from what `store` has, and keeps its changes in memory. */
export function unsavedNotes(store: Notes): Notes {
  const changed = new Map<string, Json>();
  return {
    jobValue: async (job, name) => (changed.has(name) ? changed.get(name)! : store.jobValue(job, name)),
    async updateJobValue(job, name, change) {
      const saved = await store.jobValue(job, name);
      changed.set(name, change(changed.has(name) ? changed.get(name)! : saved));
    },
  };
}
