// The shared state: values that all of a job's nodes see. It is one job value, so it is saved at once and never rolls back.
import { isDeepStrictEqual } from 'node:util';
import { SyncError } from '../../plugin/errors.js';
import { isObject, type Json, type JsonObject } from '../../plugin/helpers/json.js';
import type { JobValues } from '../../plugin/state/store.js';

const NAME = 'shared';
const MAX_BYTES = 1024 * 1024;

/** A list of one value, or an empty list for none. JSON has no `undefined`, and `null` is a value. */
export type OptionalJson = Json[];

export interface Swap {
  from: OptionalJson;
  to: OptionalJson;
}

type Values = Map<string, Json | undefined>;

const parseValues = (stored: Json): Values => new Map(isObject(stored) ? Object.entries(stored) : []);

export async function loadSharedState(store: Pick<JobValues, 'jobValue'>, job: string): Promise<JsonObject> {
  return Object.fromEntries(parseValues(await store.jobValue(job, NAME)));
}

export function replaceSharedState(store: JobValues, job: string, values: JsonObject): Promise<void> {
  return store.updateJobValue(job, NAME, () => values);
}

/** Returns the key's value. With `swap`, it also sets the key to `swap.to` if that value is `swap.from`. */
export async function compareAndSwapShared(
  store: JobValues,
  job: string,
  key: string,
  swap?: Swap,
): Promise<OptionalJson> {
  const lookUp = (values: Values): OptionalJson => (values.has(key) ? [values.get(key)!] : []);
  if (!swap) return lookUp(parseValues(await store.jobValue(job, NAME)));
  let found: OptionalJson = [];
  await store.updateJobValue(job, NAME, (stored) => {
    const values = parseValues(stored);
    found = lookUp(values);
    if (!isDeepStrictEqual(found, swap.from)) return stored;
    if (swap.to.length > 0) values.set(key, swap.to[0]);
    else values.delete(key);
    const changed = Object.fromEntries(values);
    if (Buffer.byteLength(JSON.stringify(changed)) <= MAX_BYTES) return changed;
    throw new SyncError('permanent', `With the key ${key}, the job's shared state would hold over 1 MiB.`, {
      fix: "Keep larger values in a node's own `state`.",
    });
  });
  return found;
}
