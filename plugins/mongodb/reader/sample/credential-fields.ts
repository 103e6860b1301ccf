// Finds the fields that look like credentials, so that `sync init` can leave them out of a job.
import { type Batch, type CredentialFields, isSecretName } from '../../../../src/plugin/index.js';
import { BsonView, Type, Walker } from '../../../common/bson/view.js';
import type { Collection } from '../collection.js';
import { UNNAMEABLE } from '../projection.js';
import { sample } from './sample.js';

/** A field such as resetToken is in few documents, so a sample is not enough. This much is read in addition. */
const MOST_BYTES = 64 * 1024 * 1024;
/** A sub-document with credentials under more keys than this is a map, and will get new keys. */
const MOST_KEYS = 20;
/** A key such as a session's id, a number or an e-mail address also shows that its sub-document is a map. */
const MAP_KEY = /^\d+$|(\d.*){5}|@/;
/** A value of these types is a fact about a credential, as in `resetPassword: true`. */
const HARMLESS_TYPES: readonly Type[] = [Type.Bool, Type.Date, Type.Timestamp];

/** The fields of a document that are credentials (`true`), or that hold some. */
type Found = Map<string, Found | true>;

/** The paths to leave out at or below `path`. A sub-document is left out whole if its keys cannot all be listed. */
function pathsToDrop(path: string, found: Found | true): string[] {
  if (found === true || found.size > MOST_KEYS) return [path];
  if ([...found.keys()].some((key) => MAP_KEY.test(key) || UNNAMEABLE.test(key))) return [path];
  return [...found].flatMap(([key, inner]) => pathsToDrop(`${path}.${key}`, inner));
}

async function* documentsToInspect(collection: Collection): AsyncGenerator<Batch> {
  yield await sample(collection, undefined, { unfiltered: true });
  let bytes = 0;
  for await (const batch of collection.query({})) {
    yield batch;
    bytes += batch.bytes.length;
    if (bytes >= MOST_BYTES) return;
  }
}

export async function findCredentialFields(collection: Collection): Promise<CredentialFields> {
  // The same names come in every document, and testing one takes several regular expressions.
  const cache = new Map<string, boolean>();
  const isSecret = (name: string): boolean => {
    if (!cache.has(name)) cache.set(name, isSecretName(name));
    return cache.get(name)!;
  };
  /** Adds the credentials of the document or array at `start` to `found`. Arrays add no step to a path. */
  const collect = (source: BsonView, start: number, isArray: boolean, found: Found): void => {
    for (const field = new Walker(source, start); field.next();) {
      const { name, type, at } = field;
      if (!isArray && !HARMLESS_TYPES.includes(type) && isSecret(name)) found.set(name, true);
      else if (type === Type.Document || type === Type.Array) {
        const inner = isArray ? found : (found.get(name) ?? new Map<string, Found | true>());
        if (inner === true) continue;
        collect(source, at, type === Type.Array, inner);
        if (!isArray && inner.size > 0) found.set(name, inner);
      }
    }
  };

  const found: Found = new Map();
  for await (const batch of documentsToInspect(collection)) {
    const source = new BsonView(batch.bytes);
    for (const start of batch.offsets) collect(source, start, false, found);
  }

  const fields: CredentialFields = { forProjection: [], forDropStep: [], inKey: [] };
  for (const name of [...found.keys()].sort()) {
    const group = name === '_id' ? 'inKey' : UNNAMEABLE.test(name) ? 'forDropStep' : 'forProjection';
    fields[group].push(...pathsToDrop(name, found.get(name)!).sort());
  }
  return fields;
}
