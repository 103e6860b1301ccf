import type { Document } from 'mongodb';
import { Batch } from '../../../src/plugin/index.js';
import { fieldAt } from '../../common/bson/elements.js';
import { inGroups } from '../../common/groups.js';
import type { MongoConnection } from '../client/connection.js';
import { CODE } from '../client/errors.js';
import { rawCursor } from '../client/raw-cursor.js';
import { idText, idValue } from '../client/values.js';
import type { RefusedStatement } from './commands.js';
import { withoutId } from './encode/elements.js';

const KEYS_PER_QUERY = 1000;

/** Returns text that is equal for equal documents. The server moves `_id` to the front, and adds one if needed. */
function comparableText(document: Buffer, hasId: boolean): string {
  const id = hasId ? fieldAt(document, ['_id'])?.element : undefined;
  return Buffer.concat([...(id ? [id] : []), ...withoutId(document)]).toString('latin1');
}

function queryFor({ bytes, keyValue = {} }: RefusedStatement): Document {
  const id = idText(Batch.from([bytes]), 0);
  const entries = Object.entries<unknown>(id === undefined ? keyValue : { _id: idValue(id) });
  return Object.fromEntries(entries.map(([name, value]) => [name, { $eq: value }]));
}

/** Leaves out the inserts that were refused only because an earlier attempt has stored the same document. */
export async function withoutReplayed(
  connection: MongoConnection,
  find: string,
  refusals: RefusedStatement[],
): Promise<RefusedStatement[]> {
  const duplicates = refusals.filter(({ code }) => code === CODE.duplicateKey);
  const replayed = new Set<RefusedStatement>();
  for (const some of inGroups(duplicates, { count: KEYS_PER_QUERY })) {
    const queries = some.map(queryFor).filter((query) => Object.keys(query).length > 0);
    if (queries.length === 0) continue;
    const stored = new Set<string>();
    for await (const batch of rawCursor(connection, { find, filter: { $or: queries } }, { primary: true })) {
      for (let row = 0; row < batch.length; row++)
        for (const hasId of [true, false]) stored.add(comparableText(batch.document(row), hasId));
    }
    for (const refusal of some) if (stored.has(comparableText(refusal.bytes, true))) replayed.add(refusal);
  }
  return refusals.filter((refusal) => !replayed.has(refusal));
}
